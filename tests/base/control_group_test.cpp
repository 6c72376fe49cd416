#include "base/os/control_group.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <string>

namespace trivet {
namespace {

namespace fs = std::filesystem;

class ControlGroup : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void write(const fs::path& path, const std::string& text) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }

  const fs::path root_ =
      fs::path(testing::TempDir()) / ("trivet-groups-" + std::to_string(std::random_device()()));
};

TEST_F(ControlGroup, Version2TakesTheTightestOfTheAncestors) {
  write("proc/self/cgroup", "0::/outer/inner");
  write("sys/fs/cgroup/outer/cpu.max", "250000 100000");
  write("sys/fs/cgroup/outer/memory.max", "9000");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000");
  write("sys/fs/cgroup/outer/inner/memory.max", "5000");
  write("sys/fs/cgroup/outer/inner/memory.current", "4000");
  write("sys/fs/cgroup/outer/inner/memory.stat", "anon 1000\ninactive_file 2000\nactive_file 500");
  const ControlGroupLimits limits = control_group_limits(root_);
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.memory, 5000U);
  EXPECT_EQ(limits.free_memory, 3500U);
}

TEST_F(ControlGroup, Version1InAContainerThatSeesOnlyItsOwnGroup) {
  write("proc/self/cgroup", "4:memory:/docker/a1\n3:cpu,cpuacct:/docker/a1");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "9000");
  const ControlGroupLimits limits = control_group_limits(root_);
  EXPECT_EQ(limits.cores, 2);
  EXPECT_EQ(limits.memory, 8000U);
  EXPECT_EQ(limits.free_memory, 0U);
}

TEST_F(ControlGroup, MaxAndMinusOneAreNoLimits) {
  write("proc/self/cgroup", "3:cpu:/\n0::/");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("sys/fs/cgroup/memory.max", "max");
  const ControlGroupLimits limits = control_group_limits(root_);
  EXPECT_EQ(limits.cores, ControlGroupLimits().cores);
  EXPECT_EQ(limits.memory, ControlGroupLimits().memory);
}

}  // namespace
}  // namespace trivet
