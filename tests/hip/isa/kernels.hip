// The kernels that scripts/amd-isa compiles to machine code for one architecture: those that it runs by
// default, for the commonest weight formats and the three larger head sizes.
#include "backends/hip/matrix_units.h"

#include "kernels/expert/router.h"
#include "kernels/matrix/kernels.h"
#include "kernels/portable.h"
#include "kernels/recurrent/ops.h"

namespace trivet::hip {

using T = HipThread<TRIVET_WAVES>;

template <class... Kernels>
void instantiate(kernels::Queue& queue) {
  (T::launch(queue, Kernels{}, {}, 0), ...);
}

template <template <class> class Unit, class Instruction>
void instantiate_on_unit(kernels::Queue& queue) {
  using U = HipUnit<Unit, Instruction>;
  if constexpr (Instruction::kIsCompiled) {
    instantiate<kernels::MatrixMatmul<T, U, kernels::Q4_K>, kernels::MatrixAttention<T, U, 128>,
                kernels::MatrixAttention<T, U, 256>, kernels::MatrixAttention<T, U, 512>,
                kernels::MatrixLatentAttention<T, U>, kernels::MatrixDelta<T, U>,
                kernels::MatrixDelta<T, U, StateUpdate::Mamba2>>(queue);
  }
}

void instantiate_all(kernels::Queue& queue) {
  // Q4_K's kernels read Q6_K too.
  instantiate<kernels::Matvec<T, kernels::Int8Input<T>, kernels::Q4_K, 1>, kernels::DecodeAttention<T, 256>,
              kernels::DecodeAttention<T, 512, kernels::WideKeyLoop<T, 512>>, kernels::LatentAttention<T>>(
      queue);
  if constexpr (T::kLanes == 32) {
    instantiate<kernels::DeltaSteps<T, 128>, kernels::ConvUpdateQuads<T, TensorType::F32>,
                kernels::RouterLogits<T, 1>>(queue);
  }
  instantiate_on_unit<kernels::Wmma3Unit, Wmma3>(queue);
  instantiate_on_unit<kernels::Wmma4Unit, Wmma4>(queue);
  instantiate_on_unit<kernels::MfmaUnit, Mfma>(queue);
  if constexpr (!Wmma3::kIsCompiled && !Wmma4::kIsCompiled && !Mfma::kIsCompiled) {
    instantiate<kernels::IntegerMatmul<T, kernels::Q4_K>, kernels::PromptAttention<T, 128>,
                kernels::PromptAttention<T, 256>>(queue);
  }
}

}  // namespace trivet::hip
