// The self-check's cases: small inputs with awkward shapes, which run on the user's device.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "device/variants.h"
#include "self_check/needs.h"

namespace trivet {

struct KernelCase {
  std::string name;  ///< such as "Q4_K"
  /// Throws a WrongResult if the device differs from the op's reference.
  std::function<void(Device&, Stream&)> run;
};

/// The cases of one kernel.
struct KernelSuite {
  std::string name;
  std::optional<KernelRole> role;  ///< empty for a kernel that has no variants
  std::vector<KernelCase> cases;
};

std::vector<KernelCase> cases_for(KernelRole role, const KernelNeeds& needs);
std::vector<KernelSuite> all_suites(const KernelNeeds& needs);

/// A stream that uses only the named variant, or only portable kernels for kPortable.
std::unique_ptr<Stream> stream_with(Device& device, std::string_view kernel);

struct Fault {
  bool ran = false;         ///< true if the kernel ran to its end, and gave a wrong result
  std::string description;  ///< "gives wrong results for Q4_K: ..."
};

/// Runs a case on a stream of its own, and says what went wrong. Only a lack of memory throws.
std::optional<Fault> find_fault(Device& device, std::string_view kernel, const KernelCase& test);

/// Whether the device is a real GPU, and so worth giving enough work to fill one.
inline bool is_gpu(const DeviceInfo& info) {
  return info.kind == DeviceKind::DiscreteGpu || info.kind == DeviceKind::IntegratedGpu;
}

}  // namespace trivet
