#include "backends/sycl/kernels.h"
#include "backends/sycl/xmx/attention.h"
#include "backends/sycl/xmx/matmul.h"

namespace trivet::sycl_backend {

template <>
kernels::MatrixKernels xmx<TRIVET_WIDTH>() {
  return {xmx_matmul<XmxThread<TRIVET_WIDTH>>, xmx_attention<XmxThread<TRIVET_WIDTH>>};
}

}  // namespace trivet::sycl_backend
