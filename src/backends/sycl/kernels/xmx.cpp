#include "backends/sycl/kernels.h"
#include "backends/sycl/xmx_stand_in.h"
#include "kernels/matrix/kernels.h"

namespace trivet::sycl_backend {

template <>
kernels::MatrixKernels xmx<TRIVET_WIDTH>() {
  using Instruction = std::conditional_t<kBuiltForNvidia, DpasStandIn, Dpas>;
  return kernels::matrix_kernels<XmxThread<TRIVET_WIDTH>, XmxUnit<TRIVET_WIDTH, Instruction>,
                                 XmxMatmulUnit<TRIVET_WIDTH, Instruction>>();
}

}  // namespace trivet::sycl_backend
