#include "backends/common/api_device.h"
#include "backends/hip/api.h"
#include "backends/hip/host/selection.h"
#include "backends/hip/kernels.h"
#include "base/fail.h"
#include "base/log.h"
#include "kernels/amd_shape.h"

namespace trivet::hip {
namespace {

int runtime_version() {
  int version = 0;
  check(hipRuntimeGetVersion(&version), "ROCm", "giving its version");
  return version;
}

/// ROCm 5 calls its graphs a beta, so there they are used only if the launch search finds them correct and
/// faster.
bool prefers_graphs() { return runtime_version() >= 60'000'000; }

/// A core is a compute unit.
kernels::Cores cores_of(const HipQueue& queue) {
  constexpr int kThreads = kernels::AmdShape::kMatvecThreads;
  return {queue.resident_groups, kThreads, kThreads, queue.local_bytes};
}

/// The peak bandwidth stays unknown, since the transfers per reported clock tick differ by memory type.
DeviceInfo describe(int ordinal) {
  hipDeviceProp_t properties{};
  check(hipGetDeviceProperties(&properties, ordinal), "ROCm", "describing a device");
  const int version = runtime_version();
  const std::string architecture = architecture_of(properties.gcnArchName);
  const std::string address =
      common::pci_address(properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
  const bool integrated = properties.integrated != 0 || is_integrated(architecture);
  return {.description = properties.name[0] != '\0' ? properties.name : "AMD GPU",
          .architecture = architecture,
          .driver = fmt::format("HIP {}.{}", version / 10'000'000, version / 100'000 % 100),
          .kind = integrated ? DeviceKind::IntegratedGpu : DeviceKind::DiscreteGpu,
          .memory = properties.totalGlobalMem,
          .max_allocation = properties.totalGlobalMem,
          .has_carve_out = integrated && has_carve_out("/", address, properties.totalGlobalMem),
          .pci_address = address};
}

kernels::KernelSet kernels_for(const HipQueue& queue, std::string_view architecture) {
  kernels::KernelSet set(portable_kernels(queue));
  if (const std::string_view unit = matrix_unit_of(architecture); !unit.empty())
    set.add_matrix_unit(std::string(unit), matrix_kernels(unit));
  return set;
}

std::vector<std::unique_ptr<Device>> open_devices(const BackendOptions& options) {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  if (status != hipSuccess || count == 0) throw Error(explain_absence("/", hipGetErrorName(status)));

  std::vector<std::unique_ptr<Device>> devices;
  std::string not_built;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const DeviceInfo info = describe(ordinal);
    if (!is_among(info.architecture, TRIVET_BUILT_ARCHITECTURES)) {
      not_built = fmt::format("this build has no code for ROCm{} ({}); add {} to TRIVET_HIP_ARCHS", ordinal,
                              info.description, info.architecture);
      continue;
    }
    const HipQueue queue = HipQueue::of(ordinal);
    const common::Card card{"ROCm",          ordinal,         info, kernels_for(queue, info.architecture),
                            cores_of(queue), prefers_graphs()};
    common::add_devices<HipApi>(devices, card, queue, options);
  }
  if (devices.empty()) throw Error(not_built);
  if (!not_built.empty()) log_warning(not_built);
  return devices;
}

}  // namespace
}  // namespace trivet::hip

const trivet::Backend* trivet_backend() {
  static constexpr trivet::Backend kBackend{trivet::kBackendVersion, trivet::hip::open_devices};
  return &kBackend;
}
