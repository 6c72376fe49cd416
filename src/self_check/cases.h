// The small, awkward inputs on which a user's device is checked.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "device/variants.h"
#include "self_check/needs.h"

namespace trivet {

struct KernelCase {
  std::string name;  ///< "Q4_K"
  /// Throws a WrongResult if the device strays from the op's definition.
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

/// A stream with one variant, or with none for kPortable.
std::unique_ptr<Stream> stream_with(Device& device, std::string_view kernel);

struct Fault {
  bool ran = false;         ///< to its end, with a wrong result
  std::string description;  ///< "gives wrong results for Q4_K: ..."
};

/// Runs a case on a stream of its own, and says what went wrong. Only a lack of memory throws.
std::optional<Fault> find_fault(Device& device, std::string_view kernel, const KernelCase& test);

/// Whether the device is a real GPU, and so worth giving enough work to fill one.
inline bool is_gpu(const DeviceInfo& info) {
  return info.kind == DeviceKind::DiscreteGpu || info.kind == DeviceKind::IntegratedGpu;
}

}  // namespace trivet
