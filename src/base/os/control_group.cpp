#include "base/os/control_group.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>

#include "base/arithmetic.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// Empty if the file is missing or has no limit there, which it spells "max" or "-1".
std::optional<uint64_t> number_in(const fs::path& path, int position = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= position; ++i) file >> number;
  return file && number >= 0 ? std::optional<uint64_t>(number) : std::nullopt;
}

/// The page cache counts as used memory, but the kernel reclaims it on demand.
uint64_t cached_file_bytes(const fs::path& group, const std::string& prefix) {
  std::ifstream file(group / "memory.stat");
  uint64_t total = 0;
  std::string key;
  for (uint64_t bytes = 0; file >> key >> bytes;) {
    if (key == prefix + "active_file" || key == prefix + "inactive_file") total += bytes;
  }
  return total;
}

void limit_cores(std::optional<uint64_t> quota, std::optional<uint64_t> period, ControlGroupLimits& limits) {
  if (!quota || !period || *period == 0) return;
  limits.cores = static_cast<int>(std::min<uint64_t>(limits.cores, ceil_div(*quota, *period)));
}

void limit_memory(const fs::path& limit_file, const fs::path& usage_file, const std::string& stat_prefix,
                  ControlGroupLimits& limits) {
  const auto limit = number_in(limit_file);
  if (!limit) return;
  uint64_t used = number_in(usage_file).value_or(0);
  used -= std::min(used, cached_file_bytes(limit_file.parent_path(), stat_prefix));
  limits.memory = std::min(limits.memory, *limit);
  limits.free_memory = std::min(limits.free_memory, *limit - std::min(*limit, used));
}

void apply_group(const fs::path& group, ControlGroupLimits& limits) {
  limit_cores(number_in(group / "cpu.max"), number_in(group / "cpu.max", 1), limits);
  limit_cores(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"), limits);
  limit_memory(group / "memory.max", group / "memory.current", "", limits);
  limit_memory(group / "memory.limit_in_bytes", group / "memory.usage_in_bytes", "total_", limits);
}

}  // namespace

ControlGroupLimits control_group_limits(const fs::path& root) {
  ControlGroupLimits limits;
  std::ifstream file(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path)) {
    fs::path group = root / "sys/fs/cgroup" / controllers;
    apply_group(group, limits);
    for (const fs::path& child : fs::path(path).relative_path()) apply_group(group /= child, limits);
  }
  return limits;
}

}  // namespace trivet
