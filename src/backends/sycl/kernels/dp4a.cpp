#include "backends/sycl/dp4a.h"
#include "backends/sycl/kernels.h"

namespace trivet::sycl_backend {

template <>
IntegerKernels dp4a<TRIVET_WIDTH>() {
  return kIntegerKernels<Dp4aThread<TRIVET_WIDTH>>;
}

}  // namespace trivet::sycl_backend
