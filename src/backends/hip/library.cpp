// The kernel library's module.
#include "backends/hip/kernels.h"
#include "backends/hip/queue.h"
#include "capi/kernels/cards.h"
#include "capi/kernels/one_runtime.h"

namespace trivet::hip {
namespace {

/// The library has no self-check, so it keeps to the portable delta rule.
std::unique_ptr<RecurrentOps> portable_recurrent_ops(kernels::Queue& queue) {
  return recurrent_ops(queue, nullptr);
}

}  // namespace
}  // namespace trivet::hip

void trivet_run(const trivet_queue& queue, const trivet::library::Work& work) {
  using namespace trivet;
  using namespace trivet::hip;
  [[maybe_unused]] static const bool kIsShared = library::require_one_runtime("libamdhip64.so", "ROCm");
  int ordinal = 0;
  check(hipGetDevice(&ordinal), "HIP", "finding the current device");
  library::run_on_card<HipQueue::of, hyper_ops, portable_recurrent_ops>(ordinal, queue.stream, work);
}
