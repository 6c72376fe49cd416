#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "checks/kernel_cache.h"
#include "checks/timing.h"

namespace trivet {

struct KernelTime {
  KernelRole role;
  std::string kernel;
  std::optional<double> seconds;  ///< empty for a variant that is not sound
};

struct Tuning {
  std::vector<KernelTime> times;
  KernelRecord record;
};

using KernelTimer = std::function<decltype(time_kernel)>;

/// Checks every variant afresh, and times the sound ones and the portable kernel in each role that has
/// variants.
Tuning tune(Device& device, const KernelNeeds& needs, const KernelTimer& timer = time_kernel);

}  // namespace trivet
