#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "generation/batcher.h"

namespace trivet {

/// A job is refused through no fault of its own: the queue is full, or the engine has failed.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// Runs a Batcher on a thread of its own. Any thread may call it.
class Scheduler {
 public:
  /// Nothing else may use the engine while this exists. Beside the running jobs, `max_waiting` may wait.
  Scheduler(Engine& engine, int max_waiting, Speculator* speculator = nullptr,
            PromptCache* prompt_cache = nullptr);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// Cancels the jobs that are left, and saves the cached prefixes in the prompt cache. That may take
  /// seconds.
  ~Scheduler() = default;

  /// Throws Unavailable, or what `check_prompt` throws. The job's listener is then never called.
  void submit(Job job);

  /// As of the last step.
  ServingStats stats() const;
  /// Why the engine stopped working, if it has. An idle engine's devices are checked every second.
  std::optional<std::string> failure() const;

 private:
  void run(const std::stop_token& stop);
  void run_once(const std::stop_token& stop);
  void take_arrivals(const std::stop_token& stop);
  void save_prompts();
  void record_failure(const std::exception& error);

  Engine& engine_;
  int max_jobs_;
  /// Only `thread_` uses it.
  Batcher batcher_;

  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  Tasks arrivals_;
  ServingStats stats_;
  std::optional<std::string> failure_;

  std::jthread thread_;
};

}  // namespace trivet
