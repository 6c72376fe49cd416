#include "backends/sycl/kernels.h"
#include "backends/sycl/xmx/attention.h"
#include "backends/sycl/xmx/matmul.h"

namespace trivet::sycl_backend {

kernels::MatrixKernels xmx_16() { return {xmx_matmul<XmxThread<16>>, xmx_attention<XmxThread<16>>}; }

}  // namespace trivet::sycl_backend
