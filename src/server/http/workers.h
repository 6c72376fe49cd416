#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

namespace trivet {

/// Runs each task on a thread of its own, up to a limit beyond which tasks wait. A thread ends when no task
/// waits, so an idle server has none. Only one thread may call these functions.
class Workers {
 public:
  explicit Workers(size_t most_threads) : most_threads_(most_threads) {}

  /// A task that throws, or for which no thread can be started, is dropped.
  void post(std::function<void()> task);
  /// Waits for all tasks.
  void join() { threads_.clear(); }

 private:
  void work();

  size_t most_threads_;
  std::mutex mutex_;
  std::deque<std::function<void()>> waiting_;
  size_t working_threads_ = 0;
  /// Last, since destroying one waits for its thread.
  std::vector<std::future<void>> threads_;
};

}  // namespace trivet
