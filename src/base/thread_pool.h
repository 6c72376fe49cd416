#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <type_traits>
#include <vector>

namespace trivet {

/// Runs parallel loops. Between loops its threads spin briefly, and then sleep. A loop waits only for the
/// items that were claimed, so a thread that has lost its core holds up nothing else. One thread at a time
/// may use a pool, and never from inside one of its loops.
class ThreadPool {
 public:
  /// How threads claim items, named as in OpenMP.
  enum class Schedule : uint8_t {
    Dynamic,  ///< one at a time, so items start in rising order
    Guided,   ///< in chunks that shrink towards the end: for uniform items that are adjacent in memory
  };

  /// `threads` counts the caller; 0 takes `usable_cores()`.
  explicit ThreadPool(int threads = 0);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `body(item)` or `body(item, thread)` for each item below `count`. `thread` is below `size()`,
  /// and 0 is the caller. If a call throws, items that have not begun are dropped, and the first exception
  /// is rethrown. The caller first runs `meanwhile`, if there is one, while the other threads start on the
  /// items.
  template <class Body>
  void parallel_for(int count, const Body& body, Schedule schedule = Schedule::Dynamic,
                    const std::function<void()>& meanwhile = {}) {
    run(count, schedule, meanwhile, &body, [](const void* erased, int item, [[maybe_unused]] int thread) {
      if constexpr (std::is_invocable_v<const Body&, int, int>) {
        (*static_cast<const Body*>(erased))(item, thread);
      } else {
        (*static_cast<const Body*>(erased))(item);
      }
    });
  }

 private:
  using Call = void (*)(const void* body, int item, int thread);

  /// Two cache lines, which processors fetch as a pair.
  static constexpr int kFalseSharingBytes = 128;

  void run(int count, Schedule schedule, const std::function<void()>& meanwhile, const void* body, Call call);
  int claim_size() const;
  void take_items(int thread);
  template <class Work>
  void attempt(const Work& work);
  void work(int thread);
  void sleep_until_needed();
  void wake_workers();
  void stop();

  const int size_;
  std::vector<std::thread> workers_;

  // The current loop. A thread reads these only while it holds an item, so they cannot change meanwhile.
  alignas(kFalseSharingBytes) const void* body_ = nullptr;
  Call call_ = nullptr;
  int count_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  alignas(kFalseSharingBytes) std::atomic<int> unclaimed_ = 0;
  std::atomic<Schedule> schedule_ = Schedule::Dynamic;
  alignas(kFalseSharingBytes) std::atomic<int> unfinished_ = 0;

  alignas(kFalseSharingBytes) std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> wake_count_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace trivet
