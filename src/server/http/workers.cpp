#include "server/http/workers.h"

#include <chrono>
#include <exception>
#include <utility>

namespace trivet {

void Workers::post(std::function<void()> task) {
  std::erase_if(threads_, [](const std::future<void>& thread) {
    return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  threads_.reserve(threads_.size() + 1);
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(task));
  if (working_threads_ == most_threads_) return;
  try {
    threads_.push_back(std::async(std::launch::async, &Workers::work, this));
    ++working_threads_;
  } catch (const std::exception&) {
    if (working_threads_ == 0) waiting_.clear();
  }
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    std::function<void()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      std::exchange(task, nullptr)();
    } catch (const std::exception&) {
      // Destroying the task has already failed its request.
    }
    lock.lock();
  }
  --working_threads_;
}

}  // namespace trivet
