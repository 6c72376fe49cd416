#include "backends/sycl/dp4a.h"
#include "backends/sycl/kernels.h"

namespace trivet::sycl_backend {

IntegerKernels dp4a(int width) {
  return width == 8 ? kIntegerKernels<Dp4aThread<8>> : kIntegerKernels<Dp4aThread<16>>;
}

}  // namespace trivet::sycl_backend
