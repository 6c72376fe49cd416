// The kernel library's module.
#include "backends/cuda/families.h"
#include "backends/cuda/queue.h"
#include "capi/kernels/cards.h"
#include "device/variants.h"

namespace trivet::cuda {
namespace {

CudaQueue queue_for(int ordinal) {
  CudaQueue queue;
  queue.device_name = "CUDA" + std::to_string(ordinal);
  queue.ordinal = ordinal;
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal), queue.device_name, "being described");
    return value;
  };
  queue.resident_groups = attribute(cudaDevAttrMultiProcessorCount);
  queue.local_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  queue.prefetches = attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
  return queue;
}

// The variants find out for themselves whether the card can run them.

std::unique_ptr<HyperOps> chosen_hyper_ops(kernels::Queue& queue) {
  return environment_allows(kClusterMhc) ? cluster_hyper_ops(queue) : hyper_ops(queue);
}

std::unique_ptr<RecurrentOps> chosen_recurrent_ops(kernels::Queue& queue) {
  return recurrent_ops(queue, environment_allows(kAmpereDelta) ? ampere_delta : nullptr);
}

}  // namespace
}  // namespace trivet::cuda

void trivet_run(const trivet_queue& queue, const trivet::library::Work& work) {
  using namespace trivet;
  using namespace trivet::cuda;
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "CUDA", "finding the current device");
  library::run_on_card<queue_for, chosen_hyper_ops, chosen_recurrent_ops>(ordinal, queue.stream, work);
}
