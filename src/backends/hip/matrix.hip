// The prompt kernels on AMD's matrix units. TRIVET_WITH_* say which units the build's architectures have.
#include "backends/hip/matrix_units.h"

#include "backends/hip/kernels.h"
#include "kernels/matrix/kernels.h"

namespace trivet::hip {

template <int kWidth, template <class> class Unit, class Instruction>
kernels::MatrixKernels kernels_on() {
  return kernels::matrix_kernels<HipThread<kWidth, Instruction>, HipUnit<Unit, Instruction>>();
}

kernels::MatrixKernels matrix_kernels([[maybe_unused]] std::string_view unit) {
#ifdef TRIVET_WITH_WMMA3
  if (unit == "wmma3") return kernels_on<32, kernels::Wmma3Unit, Wmma3>();
#endif
#ifdef TRIVET_WITH_WMMA4
  if (unit == "wmma4") return kernels_on<32, kernels::Wmma4Unit, Wmma4>();
#endif
#ifdef TRIVET_WITH_MFMA
  if (unit == "mfma") return kernels_on<64, kernels::MfmaUnit, Mfma>();
#endif
  throw Error("this build has no kernels for this card's matrix units; add the card to TRIVET_HIP_ARCHS");
}

}  // namespace trivet::hip
