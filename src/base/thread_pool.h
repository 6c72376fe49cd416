#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>
#include <type_traits>
#include <vector>

namespace trivet {

/// Threads that share out loops. Between loops they spin briefly, and then sleep. A loop waits only for
/// the items that were claimed, so a thread that has lost its core holds up nothing else.
/// One thread at a time may use a pool, and never from inside one of its loops.
class ThreadPool {
 public:
  /// How a thread takes its next items.
  enum class Sharing : uint8_t {
    OneByOne,  ///< so that they begin in rising order
    InRuns,    ///< of neighbours, which shorten towards the end: for even items that lie together in memory
  };

  /// `threads` counts the caller; 0 takes `usable_cores()`.
  explicit ThreadPool(int threads = 0);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `body(item)` or `body(item, thread)` for each item below `count`. `thread` is below `size()`,
  /// and 0 is the caller. If a call throws, items that have not begun are dropped, and the first exception
  /// is rethrown.
  template <class Body>
  void parallel_for(int count, const Body& body, Sharing sharing = Sharing::OneByOne) {
    run(count, sharing, &body, [](const void* erased, int item, [[maybe_unused]] int thread) {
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
  static constexpr int kApart = 128;

  void run(int count, Sharing sharing, const void* body, Call call);
  int claim_size() const;
  void take_items(int thread);
  void run_item(int item, int thread);
  void work(int thread);
  void sleep_until_needed();
  void wake_workers();
  void stop();

  const int size_;
  std::vector<std::thread> workers_;

  // The present loop. A thread reads it only while it holds an item, so it cannot change meanwhile.
  alignas(kApart) const void* body_ = nullptr;
  Call call_ = nullptr;
  int count_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  alignas(kApart) std::atomic<int> unclaimed_ = 0;
  std::atomic<Sharing> sharing_ = Sharing::OneByOne;
  alignas(kApart) std::atomic<int> unfinished_ = 0;

  alignas(kApart) std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> wake_count_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace trivet
