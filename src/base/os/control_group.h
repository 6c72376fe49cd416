#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace trivet {

/// What a container or a service manager allows this process. A missing limit is the largest value.
struct ControlGroupLimits {
  int cores = std::numeric_limits<int>::max();
  uint64_t memory = std::numeric_limits<uint64_t>::max();
  uint64_t free_memory = std::numeric_limits<uint64_t>::max();
};

/// The tightest limits of the process's control group and its ancestors, of version 1 or 2.
/// `root` is the folder that holds `proc` and `sys`.
ControlGroupLimits control_group_limits(const std::filesystem::path& root = "/");

}  // namespace trivet
