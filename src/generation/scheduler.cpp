#include "generation/scheduler.h"

#include <chrono>
#include <new>
#include <utility>

#include "base/fail.h"
#include "base/log.h"

namespace trivet {

Scheduler::Scheduler(Engine& engine, int max_waiting, Speculator* speculator, PromptCache* prompt_cache)
    : engine_(engine),
      max_jobs_(engine.plan().capacity.sequences + max_waiting),
      batcher_(engine, speculator, prompt_cache),
      stats_(batcher_.stats()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Scheduler::submit(Job job) {
  check_prompt(engine_, job.prompt, job.tiles);
  // The task is made on this thread, so that a failed allocation fails the caller and not the batcher.
  Tasks arrival;
  arrival.emplace_back(std::move(job), engine_.plan().max_total_tokens);

  const std::scoped_lock lock(mutex_);
  if (failure_) throw Unavailable(*failure_);
  if (stats_.running + stats_.waiting >= max_jobs_ && !arrival.front().job.skips_queue_limit) {
    throw Unavailable(
        fmt::format("{} requests are running or waiting already; try again shortly", max_jobs_));
  }
  arrivals_.splice(arrivals_.end(), arrival);
  ++stats_.waiting;
  arrived_.notify_one();
}

ServingStats Scheduler::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

std::optional<std::string> Scheduler::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Scheduler::run(const std::stop_token& stop) {
  try {
    while (!stop.stop_requested()) run_once(stop);
    const std::scoped_lock lock(mutex_);
    batcher_.add(arrivals_);
  } catch (const std::exception& error) {
    record_failure(error);
    return batcher_.end_all(std::current_exception());
  }
  batcher_.end_all(nullptr);
  save_prompts();
}

void Scheduler::save_prompts() try { batcher_.save_all_prompts(); } catch (const std::exception& error) {
  log_warning(fmt::format("the cached prompts could not be saved: {}", error.what()));
}

void Scheduler::run_once(const std::stop_token& stop) {
  take_arrivals(stop);
  if (batcher_.is_idle() && !batcher_.has_prompts_to_save()) {
    engine_.check_devices();
  } else {
    batcher_.step();
  }
}

void Scheduler::take_arrivals(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  batcher_.add(arrivals_);
  try {
    stats_ = batcher_.stats();
  } catch (const std::bad_alloc&) {
    return;  // The figures can wait for the next step.
  }
  if (!batcher_.is_idle() || batcher_.has_prompts_to_save()) return;
  arrived_.wait_for(lock, stop, std::chrono::seconds(1), [&] { return !arrivals_.empty(); });
  batcher_.add(arrivals_);
}

void Scheduler::record_failure(const std::exception& error) {
  log_warning(fmt::format("the engine has stopped: {}", error.what()));
  const std::scoped_lock lock(mutex_);
  failure_ = error.what();
  batcher_.add(arrivals_);
  stats_.running = stats_.waiting = 0;
}

}  // namespace trivet
