#include "base/os/child_process.h"

#include <gtest/gtest.h>

#include <string>

namespace trivet {
namespace {

using ChildEnd = ChildResult::End;

constexpr ChildLimits kRoomy{
    .time = std::chrono::seconds(60), .memory_bytes = 1 << 28, .output_bytes = 1 << 22};

TEST(ChildProcess, PassesMoreThanASocketHoldsBothWays) {
  const std::string input(3'000'000, 'x');
  EXPECT_TRUE(run_child({"cat"}, input, kRoomy).output == input);
  EXPECT_EQ(run_child({"cat"}, "", kRoomy).output, "");
  EXPECT_EQ(run_child({"false"}, input, kRoomy).status, 1);
}

TEST(ChildProcess, GetsNoVariablesAndItsLimits) {
  EXPECT_EQ(run_child({"env"}, "", kRoomy).output, "");
  EXPECT_EQ(run_child({"sh", "-c", "read line; ulimit -v; ulimit -f"}, "\n", kRoomy).output, "262144\n0\n");
}

TEST(ChildProcess, SaysHowItEnded) {
  EXPECT_EQ(run_child({"trivet-no-such-program"}, "", kRoomy).end, ChildEnd::NotInstalled);
  EXPECT_EQ(run_child({"yes"}, "", kRoomy).end, ChildEnd::WroteTooMuch);
  EXPECT_EQ(run_child({"sh", "-c", "kill -SEGV $$"}, "", kRoomy).end, ChildEnd::Crashed);
  ChildLimits brief = kRoomy;
  brief.time = std::chrono::milliseconds(50);
  EXPECT_EQ(run_child({"sleep", "600"}, "", brief).end, ChildEnd::TookTooLong);
  EXPECT_EQ(run_child({"sh", "-c", "exec sleep 600 >&- 2>&-"}, "", brief).end, ChildEnd::TookTooLong);
}

}  // namespace
}  // namespace trivet
