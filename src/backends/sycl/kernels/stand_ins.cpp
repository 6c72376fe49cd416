// The Intel variants with plain code in place of Intel's instructions, so that the CPU device can run them.
#include "backends/sycl/dp4a.h"
#include "backends/sycl/kernels.h"
#include "backends/sycl/xmx/attention.h"
#include "backends/sycl/xmx/matmul.h"
#include "backends/sycl/xmx/stand_in.h"

namespace trivet::sycl_backend {

IntegerKernels dp4a_stand_in(int width) {
  return width == 8 ? kIntegerKernels<Dp4aStandIn<8>> : kIntegerKernels<Dp4aStandIn<16>>;
}

kernels::MatrixKernels xmx_stand_in(int width) {
  if (width == 8) return {xmx_matmul<XmxStandIn<8>>, xmx_attention<XmxStandIn<8>>};
  return {xmx_matmul<XmxStandIn<16>>, xmx_attention<XmxStandIn<16>>};
}

}  // namespace trivet::sycl_backend
