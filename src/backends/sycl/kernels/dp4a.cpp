#include "backends/sycl/dp4a.h"

namespace trivet::sycl_backend {

decltype(kernels::KernelTable::matvec) dp4a(int width) {
  return width == 8 ? integer_matvec<Dp4aThread<8>> : integer_matvec<Dp4aThread<16>>;
}

}  // namespace trivet::sycl_backend
