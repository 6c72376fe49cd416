#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/log.h"
#include "engine/cache/sequence.h"
#include "engine/hardware.h"
#include "engine/options.h"
#include "engine/plan/plan.h"
#include "engine/run/pipeline.h"
#include "engine/run/step.h"
#include "engine/run/work_meter.h"

namespace trivet {

struct Assembly;

/// The model's output for one token: its top logits or its whole row. The spans are valid only in the
/// callback.
struct Prediction {
  int run = 0;       ///< an index into the runs of Engine::evaluate
  int position = 0;  ///< of that token in its sequence
  /// The top logits, the best first. Empty if kAllLogits was asked for.
  std::span<const Candidate> candidates;
  /// The whole row, of logits or of the output that EngineOptions::output names. Empty unless asked for.
  std::span<const float> logits;
  /// Where `all_logits` finds the row.
  Stage* stage = nullptr;
  int row = 0;

  /// The whole row, which is copied from the device if only the top logits came. Valid until the next call.
  std::span<const float> all_logits() const;
};

using OnPrediction = std::function<void(const Prediction&)>;

/// One run's logits are NaN or infinite.
class BadLogits : public Error {
 public:
  BadLogits(const std::string& message, int failed_run) : Error(message), run(failed_run) {}

  int run;
};

/// A model that is loaded and ready to evaluate tokens. It allocates all device memory at the start, and
/// later only the snapshots that move to the host. One thread at a time may use it and its sequences.
class Engine {
 public:
  /// The hardware outlives the engine; the model need not.
  Engine(const Model& model, const Hardware& hardware, const EngineOptions& options,
         const Progress& progress = {});
  /// Runs on `device`, and on `cpu` for what does not fit there. They may be the same.
  Engine(const Model& model, Device& device, Device& cpu, const EngineOptions& options,
         const Progress& progress = {})
      : Engine(model, {{&device}, &cpu}, options, progress) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const Plan& plan() const { return plan_; }
  /// The most tokens in one sequence.
  int context() const { return plan_.capacity.context; }
  int vocabulary() const { return vocabulary_; }
  bool deterministic() const { return deterministic_; }
  int max_draft_tokens() const { return plan_.capacity.max_draft_tokens; }
  int free_pages() const { return pools_.pages.free(); }
  bool has_pages_for(std::span<const TokenRun> runs) const;
  /// How much of a long prompt to evaluate in one call: enough to keep every stage busy most of the time.
  int prompt_chunk() const;

  Sequence start_sequence() { return {pools_, snapshots_}; }

  /// Appends each run to its sequence, in as many steps as that takes, and reports predictions in order:
  /// each as its `top_logits` best, at most TopCandidatesOp::kMaxCount, or as kAllLogits.
  /// If anything throws, the callback included, the sequences are truncated to their sizes before the call,
  /// which takes one with recurrent state back to its last snapshot.
  void evaluate(std::span<const TokenRun> runs, int top_logits, const OnPrediction& on_prediction);
  void evaluate(const TokenRun& run, int top_logits, const OnPrediction& on_prediction) {
    evaluate({&run, 1}, top_logits, on_prediction);
  }

  /// Evaluates the tokens together, and reports their predictions for as long as `keeps_next` accepts the
  /// next token. The sequence is then truncated to the accepted tokens. Recurrent state cannot be rewound, so
  /// after a rejection such a sequence returns to its size before the call, or further if it could not
  /// `prepare_to_rewind`.
  void verify_draft(Sequence& sequence, std::span<const Token> tokens, int top_logits,
                    const std::function<bool(const Prediction&)>& keeps_next);

  /// Throws unless all tokens are in the vocabulary. Any thread may call it.
  void check_tokens(std::span<const Token> tokens) const;
  /// Throws if a device or a rank is lost.
  void check_devices();
  std::vector<LinkHealth> links() const { return pipeline_.links(); }
  /// Since the start, for the calls that predict after every token: those that generate, and not prompts.
  const ExpertCounts& expert_counts() const { return expert_counts_; }

  /// Whether the model has recurrent state or a window, so that a sequence can be forked only at a snapshot.
  bool needs_snapshots() const { return pools_.needs_snapshots(); }
  /// Whether the model needs snapshots, and the plan has room for those of prompts.
  bool can_save_prompts() const { return snapshots_.can_save_prompts(); }

  /// With Capacity::exports_cache: a text that is equal for engines that can use each other's exports.
  const std::string& cache_identity() const { return cache_identity_; }

  /// With EngineOptions::traces, a digest of each layer's output in the last step.
  std::vector<LayerTrace> trace() const;

 private:
  Engine(const Model& model, Device& cpu, Assembly assembly, const EngineOptions& options,
         const Progress& progress);
  void load(int threads, const Progress& progress);

  void check(std::span<const TokenRun> runs) const;
  void check_arrays(const TokenRun& run) const;
  void run_in_steps(std::span<const TokenRun> runs, int top_logits, const OnPrediction& on_prediction);
  void count_experts(std::span<const TokenRun> runs);
  void report(const Step& step, Stage& last, const OnPrediction& on_prediction) const;
  Prediction prediction(const Step& step, int output, std::span<const std::byte> bytes) const;

  int vocabulary_;
  int width_;
  bool deterministic_;
  Plan plan_;
  WorkMeter meter_;
  Pipeline pipeline_;
  CachePools pools_;
  SnapshotStore snapshots_;
  ExpertCounts expert_counts_;
  std::string cache_identity_;
};

}  // namespace trivet
