#include "backends/sycl/families.h"
#include "backends/sycl/thread.h"
#include "kernels/recurrent/ops.h"

namespace trivet::sycl_backend {

template <>
std::unique_ptr<RecurrentOps> recurrent_ops<TRIVET_WIDTH>(kernels::Queue& queue,
                                                          kernels::ChunkedDelta chunked) {
  return kernels::recurrent_ops<SyclThread<TRIVET_WIDTH>>(queue, chunked);
}

}  // namespace trivet::sycl_backend
