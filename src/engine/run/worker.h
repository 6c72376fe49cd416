#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/experts/expert_runner.h"
#include "engine/options.h"
#include "engine/run/stage.h"
#include "engine/run/stage_contents.h"

namespace trivet {

/// One device's part of the model, with its memory and stream. A stage tells it what to queue.
class Worker {
 public:
  /// Allocates, but loads nothing. Throws OutOfMemory if the device has no room.
  Worker(const Model& model, const Capacity& capacity, const StagePlan& plan, const StreamOptions& options,
         const ExpertHost& expert_host);

  void load(ThreadPool& threads, const OnLoaded& on_loaded);

  Device& device() const { return *plan_.budget.device; }
  const StagePart& part() const { return plan_.part; }
  const StageContents& contents() const { return contents_; }
  DeviceCache& cache() { return cache_; }
  const std::string& cache_identity() const { return cache_identity_; }
  Stream& stream() const { return *stream_; }
  Ops& ops() const { return *ops_; }
  LocalEndpoint& endpoint() { return endpoint_.value(); }
  TowerRunner* tower() { return tower_ ? &*tower_ : nullptr; }
  ExpertCounts take_expert_counts() { return experts_ ? experts_->take_counts() : ExpertCounts{}; }

  int exact_tokens() const { return exact_tokens_; }

  /// Waits for the step before, and writes this one to pinned memory.
  void accept(const Step& step);
  /// The arguments of the blocks, for all of the step's tokens.
  Pass pass(const StepShape& shape) const;
  /// Queues the blocks that fill the activations.
  void queue_input(const StepShape& shape);
  /// Queues blocks whose weights are all on this device.
  static void queue(const Blocks& blocks, const Pass& pass);
  static void queue(const Block& block, const Pass& pass);
  /// Queues all of a Commit step, but for the upload of its arrays.
  void queue_commit(const StepShape& shape);
  /// Waits for the work that was queued before the previous call. That bounds the queue, and the work that
  /// was queued since keeps the device busy.
  void limit_queue_depth();

  /// Queues the results for all of a decode step's rows.
  void queue_results(const StepShape& shape);
  /// Queues the results for some of the tokens whose output is wanted, in any step.
  void queue_results(const StepShape& shape, int first, int count);
  /// Has the draft head, if there is one, read the step's tokens. It comes after the results of a decode
  /// step, and after the layers of any other.
  void queue_follow(const StepShape& shape, bool is_decode);
  /// Queues all of a step of guesses, but for the upload of its arrays.
  void queue_guess(const StepShape& shape);
  /// Waits for the queued results.
  std::span<const std::byte> results(const StepShape& shape, int count);
  std::span<const std::byte> logits(int row);

  bool is_traced() const { return contents_.trace.device.size > 0; }
  /// Queues a digest of the hidden states, as the output of a layer counted from this part's first.
  void queue_trace(const StepShape& shape, int layer);
  std::vector<LayerTrace> trace();

 private:
  void queue_head(Pass pass, int top_logits);
  void queue_download(int rows, int top_logits);
  Mirrored results_buffer(int rows, int top_logits) const;
  int trace_words(const StepShape& shape) const;

  int output_width_;
  bool exports_cache_;
  bool commits_drafts_;
  int exact_tokens_ = 1;
  StagePlan plan_;
  StreamOptions stream_options_;
  StageMemory memory_;
  StageContents contents_;
  // The stream is destroyed before the memory, and so finishes its work while that is still there.
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Ops> ops_;
  std::unique_ptr<Event> pace_;
  DeviceCache cache_;
  std::string cache_identity_;
  std::optional<LocalEndpoint> endpoint_;
  /// Null unless the part offloads experts.
  std::unique_ptr<ExpertRunner> experts_;
  std::optional<TowerRunner> tower_;
  StepShape accepted_;
};

}  // namespace trivet
