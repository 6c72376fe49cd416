#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "generation/scheduler.h"
#include "serving/embedding/pooled_rows.h"

namespace trivet {

struct EmbeddingJob {
  std::vector<EncodedText> texts;
  /// Asked before each step. May be empty.
  std::function<bool()> is_cancelled;
  /// Gets a row for each text, or else why there are none. The embedder's thread calls it, so it must be
  /// quick. It is not called for a job that is cancelled, or that the embedder's end cuts short.
  std::function<void(std::vector<PooledRow>, std::exception_ptr)> on_end;
};

/// Runs an embedder or a reranker on a thread of its own. The jobs take turns to put a text into each step,
/// so a query does not wait for a large batch. Any thread may call it.
class Embedder {
 public:
  /// The engine has the options of `with_pooling_options`, and nothing else may use it while this exists. The
  /// engine and the tokenizer outlive this.
  Embedder(Engine& engine, const Model& model, const Tokenizer& tokenizer, int max_waiting);
  Embedder(const Embedder&) = delete;
  Embedder& operator=(const Embedder&) = delete;

  Pooling::Task task() const { return pooling_.task; }
  /// The values in a row.
  size_t width() const { return width_; }
  const InputFormat& format() const { return format_; }

  /// Throws Unavailable if the queue is full or the engine has stopped, and an Error for an unknown token.
  void submit(EmbeddingJob job);
  ServingStats stats() const;
  /// Why the engine stopped working, if it has. An idle engine's devices are checked every second.
  std::optional<std::string> failure() const;

 private:
  struct RunningJob {
    EmbeddingJob job;
    /// Of its first texts.
    std::vector<PooledRow> rows;
    /// The texts that have a row, or are in the current step.
    size_t taken = 0;
    std::exception_ptr failure;
  };

  // Only `thread_` calls these.
  void run(const std::stop_token& stop);
  void take_arrivals(const std::stop_token& stop);
  void step();
  /// The texts of the next step, and the job of each.
  void fill_step(std::vector<const EncodedText*>& texts, std::vector<RunningJob*>& owners);
  void retire();

  Engine& engine_;
  Pooling pooling_;
  size_t width_;
  InputFormat format_;
  int max_jobs_;
  /// Only `thread_` uses it. The job whose turn is next comes first.
  std::list<RunningJob> running_;

  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::list<RunningJob> arrivals_;
  ServingStats stats_;
  std::optional<std::string> failure_;

  std::jthread thread_;
};

}  // namespace trivet
