#include "generation/scheduler.h"

#include <chrono>
#include <utility>

#include "base/fail.h"
#include "base/log.h"

namespace trivet {

Scheduler::Scheduler(Engine& engine, int most_waiting, Speculator* speculator)
    : engine_(engine),
      most_jobs_(engine.plan().capacity.sequences + most_waiting),
      batcher_(engine, speculator),
      stats_(batcher_.stats()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Scheduler::submit(Job job) {
  if (job.prompt.empty()) fail("the prompt is empty, and this model has no start token; give it some text");
  check_prompt_fits(job.prompt.size(), engine_.context());
  engine_.check_tokens(job.prompt);

  const std::scoped_lock lock(mutex_);
  if (failure_) throw Unavailable(*failure_);
  if (stats_.running + stats_.waiting >= most_jobs_) {
    throw Unavailable(
        fmt::format("{} requests are running or waiting already; try again shortly", most_jobs_));
  }
  arrivals_.push_back(std::move(job));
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
    for (take_arrivals(stop); !stop.stop_requested(); take_arrivals(stop)) {
      if (batcher_.is_idle()) {
        engine_.check_devices();
      } else {
        batcher_.step();
      }
    }
    batcher_.end_all("");
  } catch (const std::exception& error) {
    break_down(error.what());
  }
}

void Scheduler::take_arrivals(const std::stop_token& stop) {
  ServingStats stats = batcher_.stats();
  std::unique_lock lock(mutex_);
  stats.waiting += static_cast<int>(arrivals_.size());
  stats_ = std::move(stats);
  if (batcher_.is_idle())
    arrived_.wait_for(lock, stop, std::chrono::seconds(1), [&] { return !arrivals_.empty(); });
  for (Job& job : arrivals_) batcher_.add(std::move(job));
  arrivals_.clear();
}

void Scheduler::break_down(const std::string& reason) {
  log_warning("the engine has stopped: " + reason);
  {
    const std::scoped_lock lock(mutex_);
    failure_ = reason;
    for (Job& job : arrivals_) batcher_.add(std::move(job));
    arrivals_.clear();
    stats_.running = stats_.waiting = 0;
  }
  batcher_.end_all(reason);
}

}  // namespace trivet
