// The kernels that scripts/intel-isa compiles to machine code: those that a GPU of the native sub-group width
// TRIVET_WIDTH runs by default, for the commonest formats and head size.
#include "kernels/matrix/kernels.h"
#include "backends/sycl/dp4a.h"
#include "backends/sycl/xmx.h"
#include "kernels/portable.h"

namespace trivet::sycl_backend {

constexpr int kWidth = TRIVET_WIDTH;
constexpr int kHeadSize = 128;

template <class T, class Kernel>
void instantiate(kernels::Queue& queue) {
  T::launch(queue, Kernel{}, {}, 0);
}

template <class Format>
void instantiate_products(kernels::Queue& queue) {
  using Decode = Dp4aThread<kWidth>;
  instantiate<Decode, kernels::Matvec<Decode, kernels::ByteInput<Decode>, Format, 1>>(queue);
  instantiate<Decode, kernels::Matvec<Decode, kernels::ByteInput<Decode>, Format, 4>>(queue);
}

void instantiate_all(kernels::Queue& queue) {
  instantiate_products<kernels::Q4_K>(queue);
  instantiate_products<kernels::Q6_K>(queue);
  instantiate_products<kernels::Q8_0>(queue);

  using Attending = std::conditional_t<kWidth == 8, SmallRegisterThread, SyclThread<16>>;
  instantiate<Attending, kernels::DecodeAttention<Attending, kHeadSize>>(queue);

  using Xmx = XmxThread<kWidth>;
  instantiate<Xmx, kernels::MatrixMatmul<Xmx, XmxMatmulUnit<kWidth>, kernels::Q4_K>>(queue);  // and so Q6_K
  instantiate<Xmx, kernels::MatrixAttention<Xmx, XmxUnit<kWidth>, kHeadSize>>(queue);
  instantiate<Xmx, kernels::MatrixDelta<Xmx, XmxUnit<kWidth>>>(queue);

  // What a GPU without matrix units runs for prompts.
  instantiate<SyclThread<kWidth>, kernels::Matmul<SyclThread<kWidth>, kernels::Q8_0>>(queue);
  instantiate<Dp4aThread<kWidth>, kernels::IntegerMatmul<Dp4aThread<kWidth>, kernels::Q4_K>>(queue);
  instantiate<SyclThread<kWidth>, kernels::PromptAttention<SyclThread<kWidth>, kHeadSize>>(queue);
}

}  // namespace trivet::sycl_backend
