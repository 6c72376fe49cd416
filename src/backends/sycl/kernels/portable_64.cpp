#include "backends/sycl/kernels.h"
#include "backends/sycl/thread.h"
#include "kernels/portable.h"

namespace trivet::sycl_backend {

kernels::KernelTable portable_64() {
  return kernels::portable_kernels<SyclThread<64>, kernels::Arithmetic::Float>();
}

}  // namespace trivet::sycl_backend
