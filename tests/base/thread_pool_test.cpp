#include "base/thread_pool.h"

#include <gmock/gmock.h>

#include <chrono>
#include <latch>

#include "base/error.h"
#include "base/os/processor.h"

namespace trivet {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ThreadPool, RunsEachItemOnce) {
  // The last pool has far more threads than there are cores.
  for (const int threads : {1, 2, 3, 8 * usable_cores()}) {
    ThreadPool pool(threads);
    for (const auto schedule : {ThreadPool::Schedule::Dynamic, ThreadPool::Schedule::Guided}) {
      for (int count = 0; count < 300; ++count) {
        std::vector<int> runs(count);
        pool.parallel_for(
            count, [&](int item) { ++runs.at(item); }, schedule);
        ASSERT_THAT(runs, Each(1)) << threads << " threads";
      }
    }
  }
}

TEST(ThreadPool, WakesAllItsThreadsAfterTheyHaveSlept) {
  constexpr int kThreads = 4;
  ThreadPool pool(kThreads);
  for (int round = 0; round < 5; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::latch all_at_once(kThreads);
    std::vector<int> threads(kThreads);
    pool.parallel_for(kThreads, [&](int item, int thread) {
      threads[item] = thread;
      all_at_once.arrive_and_wait();
    });
    EXPECT_THAT(threads, testing::UnorderedElementsAre(0, 1, 2, 3));
  }
}

TEST(ThreadPool, WaitsForAnItemThatOutlastsItsSpinning) {
  ThreadPool pool(2);
  std::latch both(2);
  bool finished = false;
  pool.parallel_for(2, [&](int /*item*/, int thread) {
    both.arrive_and_wait();
    if (thread == 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    finished = true;
  });
  EXPECT_TRUE(finished);
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  for (const int threads : {1, 4}) {
    ThreadPool pool(threads);
    const auto throwing = [](int item) {
      if (item == 7) throw Error("item 7 failed");
    };
    EXPECT_THAT([&] { pool.parallel_for(100, throwing); }, ThrowsMessage<Error>("item 7 failed"));
    std::vector<int> runs(100);
    pool.parallel_for(100, [&](int item) { ++runs[item]; });
    EXPECT_THAT(runs, Each(1));
  }
}

TEST(ThreadPool, WorksWhileItsCallerDoesSomethingElse) {
  ThreadPool pool(2);
  constexpr auto kDynamic = ThreadPool::Schedule::Dynamic;
  std::latch done(3);
  pool.parallel_for(
      3, [&](int /*item*/) { done.count_down(); }, kDynamic, [&] { done.wait(); });
  for (const int count : {0, 1, 50}) {
    EXPECT_THAT(
        [&] {
          pool.parallel_for(
              count, [](int /*item*/) {}, kDynamic, [] { throw Error("meanwhile"); });
        },
        ThrowsMessage<Error>(HasSubstr("meanwhile")));
  }
}

TEST(ThreadPool, TakesAThreadForEachCoreByDefault) { EXPECT_EQ(ThreadPool().size(), usable_cores()); }

TEST(ThreadPool, RefusesANegativeCount) {
  EXPECT_THAT([] { ThreadPool pool(-2); }, ThrowsMessage<Error>(HasSubstr("the thread count is -2")));
}

}  // namespace
}  // namespace trivet
