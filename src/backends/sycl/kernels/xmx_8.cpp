#include "backends/sycl/kernels.h"
#include "backends/sycl/xmx/attention.h"
#include "backends/sycl/xmx/matmul.h"

namespace trivet::sycl_backend {

kernels::MatrixKernels xmx_8() { return {xmx_matmul<XmxThread<8>>, xmx_attention<XmxThread<8>>}; }

}  // namespace trivet::sycl_backend
