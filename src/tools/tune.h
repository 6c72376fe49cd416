#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "self_check/kernel_cache.h"
#include "self_check/tuning/launch_search.h"
#include "self_check/tuning/timing.h"

namespace trivet {

struct KernelTime {
  KernelRole role;
  std::string kernel;
  std::optional<double> seconds;  ///< empty for a variant that failed the self-check
};

struct Tuning {
  std::vector<KernelTime> times;
  /// Empty for a device that has no launch shapes.
  std::optional<GraphSearch> graphs;
  ShapeSearch shapes;
  KernelRecord record;
};

using KernelTimer = std::function<decltype(time_kernel)>;

/// Checks every variant afresh, and times those that pass and the portable kernel in each role that has
/// variants. Then searches for the fastest way to launch the winners.
Tuning tune(Device& device, const KernelNeeds& needs, const KernelTimer& timer = time_kernel);

}  // namespace trivet
