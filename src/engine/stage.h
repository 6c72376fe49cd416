#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "engine/options.h"
#include "engine/stage_contents.h"

namespace trivet {

/// Runs consecutive layers on one device. Calls only queue work: `wait` comes before reading a result, and
/// before the next step.
class Stage {
 public:
  /// Allocates, but loads nothing. Throws OutOfMemory if the device has no room. The CPU ignores `variants`.
  Stage(const Model& model, const Capacity& capacity, const StagePlan& plan, const EngineOptions& options,
        const std::vector<std::string>& variants);

  void load(ThreadPool& threads, const std::function<void(uint64_t bytes)>& advance);

  /// Takes the residual stream from the stage before. It crosses as a copy between the two devices' own
  /// pinned memory, since neither may touch the other's.
  void take_over(const Stage& previous, int tokens);
  /// The most tokens for a step whose longest sequence has `depth` positions.
  int most_tokens(int depth) const;
  /// Queues a step. For a decode step, that includes the results of all its rows.
  void run(const Step& step);
  /// Queues the results for some of a step's `output_rows`, at most `result_rows` of them.
  void compute_results(const StepShape& shape, int first, int count);
  void wait() { stream_->synchronize(); }

  int result_rows(const StepShape& shape) const;
  std::span<const float> logits(int row) const;
  std::span<const Candidate> candidates(int row, int count) const;

 private:
  Pass pass_over(const Span& residual, int tokens) const;
  size_t residual_bytes(int tokens) const { return sizeof(float) * tokens * sizes_.width; }
  uint64_t layer_work_per_token(int depth) const;
  int layers_between_waits(const Step& step) const;
  void queue_layers(const StepShape& shape, int layers_between_waits);
  void queue_head(const Pass& pass, int candidates);

  Hyperparameters sizes_;
  Capacity capacity_;
  StagePlan plan_;
  uint64_t weights_per_layer_;
  uint64_t work_between_waits_;
  StageMemory memory_;
  StageContents contents_;
  // The stream is destroyed before the memory, and so finishes its work while that is still there.
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Ops> ops_;
  std::unique_ptr<Event> pace_;
  std::map<StepShape, std::unique_ptr<Recording>> recordings_;
};

}  // namespace trivet
