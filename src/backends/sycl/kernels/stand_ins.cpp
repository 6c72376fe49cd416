// The Intel variants with plain code in place of Intel's instructions, so that the CPU device can run them.
#include "backends/sycl/dp4a.h"
#include "backends/sycl/kernels.h"
#include "backends/sycl/xmx_stand_in.h"
#include "kernels/matrix/kernels.h"

namespace trivet::sycl_backend {

IntegerKernels dp4a_stand_in(int width) {
  return width == 8 ? kIntegerKernels<Dp4aStandIn<8>> : kIntegerKernels<Dp4aStandIn<16>>;
}

kernels::MatrixKernels xmx_stand_in(int width) {
  if (width == 8) return kernels::matrix_kernels<SyclThread<8>, XmxUnit<8, DpasStandIn>>();
  return kernels::matrix_kernels<SyclThread<16>, XmxUnit<16, DpasStandIn>, XmxMatmulUnit<16, DpasStandIn>>();
}

}  // namespace trivet::sycl_backend
