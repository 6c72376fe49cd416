#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/os/processor.h"

namespace trivet {
namespace {

/// Outlasts the gap between two steps of a model, which costs less to spin through than to sleep through.
constexpr std::chrono::microseconds kSpinTime{1000};
constexpr int kPausesPerYield = 256;

void pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// False if `ready` did not hold within kSpinTime. Yields now and then, in case the awaited thread needs
/// this very core.
template <class Ready>
bool spin_until(const Ready& ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    for (int i = 0; i < kPausesPerYield; ++i) {
      if (ready()) return true;
      pause();
    }
    std::this_thread::yield();
  }
  return ready();
}

}  // namespace

ThreadPool::ThreadPool(int threads) : size_(threads == 0 ? usable_cores() : threads) {
  if (threads < 0) fail("the thread count is {}; give a positive count, or 0 for one per core", threads);
  try {
    for (int thread = 1; thread < size_; ++thread) workers_.emplace_back([this, thread] { work(thread); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads ({}); ask for fewer", size_, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

/// Skips the work if the loop has failed, and keeps the first exception.
template <class Work>
void ThreadPool::attempt(const Work& work) {
  try {
    if (!failed_) work();
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void ThreadPool::run(int count, Schedule schedule, const std::function<void()>& meanwhile, const void* body,
                     Call call) {
  if (count <= 1 || workers_.empty()) {
    if (meanwhile) meanwhile();
    for (int item = 0; item < count; ++item) call(body, item, 0);
    return;
  }
  body_ = body;
  call_ = call;
  count_ = count;
  unfinished_.store(count, std::memory_order_relaxed);
  schedule_.store(schedule, std::memory_order_relaxed);
  unclaimed_ = count;
  if (sleepers_ > 0) wake_workers();

  if (meanwhile) attempt(meanwhile);
  take_items(0);
  if (!spin_until([this] { return unfinished_ == 0; })) {
    for (int left = unfinished_; left != 0; left = unfinished_) unfinished_.wait(left);
  }
  if (failed_) {
    failed_ = false;
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

/// Only a hint: other threads may claim items before this one does.
int ThreadPool::claim_size() const {
  if (schedule_.load(std::memory_order_relaxed) == Schedule::Dynamic) return 1;
  // Half an even share, so that a thread of half the speed still finishes in time.
  return std::max(1, unclaimed_.load(std::memory_order_relaxed) / (2 * size_));
}

void ThreadPool::take_items(int thread) {
  int taken = 0;
  while (true) {
    const int wanted = claim_size();
    const int left = unclaimed_.fetch_sub(wanted);
    if (left <= 0) break;
    for (int i = 0; i < std::min(wanted, left); ++i, ++taken)
      attempt([&] { call_(body_, count_ - left + i, thread); });
  }
  if (taken > 0 && (unfinished_ -= taken) == 0) unfinished_.notify_one();
}

void ThreadPool::work(int thread) {
  while (!stopping_) {
    if (spin_until([this] { return unclaimed_ > 0 || stopping_; })) {
      take_items(thread);
    } else {
      sleep_until_needed();
    }
  }
}

void ThreadPool::sleep_until_needed() {
  // Either `run` sees this sleeper, or this sleeper sees its items.
  const uint32_t seen = wake_count_;
  ++sleepers_;
  if (unclaimed_ <= 0 && !stopping_) wake_count_.wait(seen);
  --sleepers_;
}

void ThreadPool::wake_workers() {
  ++wake_count_;
  wake_count_.notify_all();
}

void ThreadPool::stop() {
  stopping_ = true;
  wake_workers();
  for (std::thread& worker : workers_) worker.join();
}

}  // namespace trivet
