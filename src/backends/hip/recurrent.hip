#include "backends/hip/thread.h"

#include "backends/hip/kernels.h"
#include "kernels/recurrent/ops.h"

namespace trivet::hip {

std::unique_ptr<RecurrentOps> recurrent_ops(kernels::Queue& queue, kernels::ChunkedDelta chunked) {
  return with_thread(queue, [&]<class T>(T) { return kernels::recurrent_ops<T>(queue, chunked); });
}

}  // namespace trivet::hip
