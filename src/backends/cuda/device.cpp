#include "backends/common/api_device.h"
#include "backends/cuda/api.h"
#include "backends/cuda/families.h"
#include "backends/cuda/kernels.h"
#include "base/fail.h"
#include "base/log.h"
#include "ops/recurrent.h"

namespace trivet::cuda {
namespace {

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "CUDA", "describing a device");
  return value;
}

DeviceInfo describe(int ordinal, const cudaDeviceProp& properties) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  const double transfers_per_second = 2e3 * attribute(cudaDevAttrMemoryClockRate, ordinal);
  return {.description = properties.name,
          .architecture = fmt::format("sm_{}{}", properties.major, properties.minor),
          .driver = fmt::format("CUDA {}.{}", driver / 1000, driver % 1000 / 10),
          .kind = properties.integrated != 0 ? DeviceKind::IntegratedGpu : DeviceKind::DiscreteGpu,
          .memory = properties.totalGlobalMem,
          .max_allocation = properties.totalGlobalMem,
          .peak_bandwidth = transfers_per_second * properties.memoryBusWidth / 8,
          .pci_address =
              common::pci_address(properties.pciDomainID, properties.pciBusID, properties.pciDeviceID)};
}

int capability_of(const cudaDeviceProp& properties) { return 10 * properties.major + properties.minor; }

/// The capability of the code that a card runs, or 0 if the build has none for it.
int built_for(int capability) {
  int best = 0;
  for (const int built : {TRIVET_BUILT_CAPABILITIES}) best = built <= capability ? built : best;
  return best;
}

/// The variant has no kernels of its own for Mamba-2.
bool ampere_delta_or_mamba(kernels::Queue& queue, const DeltaRuleOp& op) {
  return op.update == StateUpdate::Delta ? ampere_delta(queue, op) : mma_kernels().delta_rule(queue, op);
}

kernels::KernelSet kernels_for(int capability) {
  constexpr int kTensorCoresFromTokens = 4;
  kernels::KernelSet set(portable_kernels());
#ifdef TRIVET_WITH_WGMMA
  if (capability == 90) set.add_matmul("wgmma", wgmma_matmul, /*preferred=*/true, kTensorCoresFromTokens);
#endif
  if (built_for(capability) >= 80) set.add_delta_rule(kAmpereDelta, ampere_delta_or_mamba);
  if (built_for(capability) >= 75) {
    set.add_matrix_unit("mma", mma_kernels(), /*preferred=*/true, kTensorCoresFromTokens);
    set.add_decode_attention("mma-decode", mma_decode);
  }
  if (built_for(capability) >= 90) set.add_hyper_connections(kClusterMhc, cluster_hyper_ops);
  return set;
}

kernels::Cores cores_of(const cudaDeviceProp& properties) {
  // With this many threads, a matvec uses all of a multiprocessor's registers.
  constexpr int kThreads = 512;
  return {properties.multiProcessorCount, kThreads, kThreads, properties.sharedMemPerMultiprocessor};
}

CudaQueue queue_for(int ordinal, const cudaDeviceProp& properties) {
  CudaQueue queue;
  queue.resident_groups = properties.multiProcessorCount;
  queue.local_bytes = properties.sharedMemPerBlockOptin;
  queue.prefetches = built_for(capability_of(properties)) >= 90;
  queue.ordinal = ordinal;
  return queue;
}

std::string explain_age(int ordinal, const cudaDeviceProp& properties) {
  const std::string card = fmt::format("CUDA{} ({})", ordinal, properties.name);
  const int capability = capability_of(properties);
  if (capability < 61) return card + " is too old: the kernels need compute capability 6.1";
  return fmt::format("{} is older than this build; add {} to TRIVET_CUDA_ARCHS, which below 75 needs CUDA 12",
                     card, capability);
}

std::vector<std::unique_ptr<Device>> open_devices(const BackendOptions& options) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    fail("no NVIDIA driver for CUDA {} is loaded; install or update it", CUDART_VERSION / 1000);
  }
  if (status != cudaSuccess)
    fail("{}; check nvidia-smi and CUDA_VISIBLE_DEVICES", cudaGetErrorString(status));

  std::vector<std::unique_ptr<Device>> devices;
  std::string too_old;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "CUDA", "describing a device");
    if (built_for(capability_of(properties)) != 0) {
      const common::Card card{"CUDA",
                              ordinal,
                              describe(ordinal, properties),
                              kernels_for(capability_of(properties)),
                              cores_of(properties),
                              /*prefers_graphs=*/true};
      common::add_devices<CudaApi>(devices, card, queue_for(ordinal, properties), options);
    } else {
      too_old = explain_age(ordinal, properties);
    }
  }
  if (devices.empty()) throw Error(too_old);
  if (!too_old.empty()) log_warning(too_old);
  return devices;
}

}  // namespace
}  // namespace trivet::cuda

const trivet::Backend* trivet_backend() {
  static constexpr trivet::Backend kBackend{trivet::kBackendVersion, trivet::cuda::open_devices};
  return &kBackend;
}
