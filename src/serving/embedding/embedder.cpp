#include "serving/embedding/embedder.h"

#include <fmt/format.h>

#include <chrono>
#include <new>
#include <utility>

#include "base/log.h"

namespace trivet {

Embedder::Embedder(Engine& engine, const Model& model, const Tokenizer& tokenizer, int max_waiting)
    : engine_(engine),
      pooling_(model.pooling().value()),
      width_(model.output_width(Output::Embedding)),
      format_(tokenizer, model.file().metadata, pooling_, engine.context()),
      max_jobs_(engine.plan().capacity.sequences + max_waiting),
      stats_{.pages = engine.free_pages()},
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Embedder::submit(EmbeddingJob job) {
  for (const EncodedText& text : job.texts) engine_.check_tokens(text.tokens);
  const std::scoped_lock lock(mutex_);
  if (failure_) throw Unavailable(*failure_);
  if (stats_.running + stats_.waiting >= max_jobs_)
    throw Unavailable(
        fmt::format("{} requests are running or waiting already; try again shortly", max_jobs_));
  arrivals_.push_back({std::move(job)});
  ++stats_.waiting;
  arrived_.notify_one();
}

ServingStats Embedder::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

std::optional<std::string> Embedder::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Embedder::run(const std::stop_token& stop) try {
  while (!stop.stop_requested()) {
    take_arrivals(stop);
    running_.empty() ? engine_.check_devices() : step();
    retire();
  }
} catch (const std::exception& error) {
  log_warning(fmt::format("the engine has stopped: {}", error.what()));
  std::unique_lock lock(mutex_);
  failure_ = error.what();
  running_.splice(running_.end(), arrivals_);
  stats_.running = stats_.waiting = 0;
  lock.unlock();
  for (RunningJob& running : running_) running.failure = std::current_exception();
  retire();
}

void Embedder::take_arrivals(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  stats_.running = static_cast<int>(running_.size());
  if (running_.empty())
    arrived_.wait_for(lock, stop, std::chrono::seconds(1), [&] { return !arrivals_.empty(); });
  running_.splice(running_.end(), arrivals_);
  stats_.running += std::exchange(stats_.waiting, 0);
}

void Embedder::fill_step(std::vector<const EncodedText*>& texts, std::vector<RunningJob*>& owners) {
  const Capacity& capacity = engine_.plan().capacity;
  ptrdiff_t tokens = 0;
  for (size_t passed = 0; passed < running_.size() && std::ssize(texts) < capacity.step_sequences();) {
    RunningJob& next = running_.front();
    if (next.taken == next.job.texts.size()) {
      ++passed;
    } else {
      const EncodedText& text = next.job.texts[next.taken];
      tokens += std::ssize(text.tokens);
      if (tokens > capacity.micro_batch && !texts.empty()) return;
      texts.push_back(&text);
      owners.push_back(&next);
      ++next.taken;
      passed = 0;
    }
    running_.splice(running_.end(), running_, running_.begin());
  }
}

void Embedder::step() {
  std::vector<const EncodedText*> texts;
  std::vector<RunningJob*> owners;
  try {
    fill_step(texts, owners);
    std::vector<PooledRow> rows = pool_texts(engine_, pooling_, texts);
    for (size_t i = 0; i < rows.size(); ++i) owners[i]->rows.push_back(std::move(rows[i]));
    const std::scoped_lock lock(mutex_);
    for (const EncodedText* text : texts) stats_.prompt_tokens += text->tokens.size();
  } catch (const BadLogits& error) {
    // The other jobs' texts run again in the next step.
    owners[error.run]->failure = std::current_exception();
    for (RunningJob* owner : owners) owner->taken = owner->rows.size();
  } catch (const std::bad_alloc&) {
    for (RunningJob& running : running_) running.failure = std::current_exception();
  }
}

void Embedder::retire() {
  running_.remove_if([](RunningJob& running) {
    if (running.job.is_cancelled && running.job.is_cancelled()) return true;
    if (!running.failure && running.rows.size() < running.job.texts.size()) return false;
    try {
      running.job.on_end(running.failure ? std::vector<PooledRow>() : std::move(running.rows),
                         running.failure);
    } catch (const std::exception& error) {
      log_warning(fmt::format("a request's result was lost: {}", error.what()));
    }
    return true;
  });
}

}  // namespace trivet
