#include "base/os/waiter.h"

#include <gtest/gtest.h>

#include <ctime>

namespace trivet {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

TEST(Waiter, LongStepsLeaveTheProcessorIdle) {
  Waiter waiter;
  const std::clock_t cpu_start = std::clock();
  const Clock::time_point start = Clock::now();
  for (int step = 0; step < 4; ++step) {
    const Clock::time_point end = Clock::now() + 200ms;
    waiter.until([&] { return Clock::now() >= end; });
    EXPECT_GE(Clock::now(), end);
  }
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  EXPECT_LT(cpu_seconds, 0.1 * std::chrono::duration<double>(Clock::now() - start).count());
}

TEST(Waiter, AsksOnceIfTheWorkIsDone) {
  int questions = 0;
  Waiter().until([&] { return ++questions > 0; });
  EXPECT_EQ(questions, 1);
}

}  // namespace
}  // namespace trivet
