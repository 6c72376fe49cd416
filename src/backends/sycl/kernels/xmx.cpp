#include "backends/sycl/xmx.h"

#include "backends/sycl/kernels.h"
#include "kernels/matrix/kernels.h"

namespace trivet::sycl_backend {

template <>
kernels::MatrixKernels xmx<TRIVET_WIDTH>() {
  return kernels::matrix_kernels<XmxThread<TRIVET_WIDTH>, XmxUnit<TRIVET_WIDTH>,
                                 XmxMatmulUnit<TRIVET_WIDTH>>();
}

}  // namespace trivet::sycl_backend
