#pragma once

#include <functional>
#include <memory>
#include <optional>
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
#include "image/tiling.h"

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
/// Takes a prediction, and returns whether the next token of its run is accepted.
using AcceptsNext = std::function<bool(const Prediction&)>;
/// Takes a guess of the draft head, and returns the token to go on from, or nothing to end that run.
using ChoosesGuess = std::function<std::optional<Token>(const Prediction&)>;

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
  /// The most tokens in an exact step: a decode step in which each token gets the bits that it would get
  /// alone. On a GPU it is 1 unless there are drafts or the engine is deterministic.
  int exact_tokens() const { return exact_tokens_; }
  /// The most tokens to give `verify_drafts`. Optional drafts and deterministic engines keep to exact steps.
  int verify_tokens() const { return verify_tokens_; }
  /// About how much longer a decode step takes for each further token of a sequence of `depth` tokens, as a
  /// fraction of a step of one. It follows from the plan, and not from a measurement.
  float token_cost(int depth) const;
  /// The same fraction for a guess of the draft head, or 0 without one.
  float guess_cost() const { return guess_cost_; }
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

  /// Makes sure that `verify_drafts` can undo a run of so many tokens. Returns false if that takes a
  /// snapshot, and there is no room for one.
  bool prepare_to_verify(Sequence& sequence, int tokens) const;
  /// As `evaluate`, in one recorded step, for runs that want a prediction after each token. A run's
  /// predictions are reported until `accepts_next` rejects a token, and its sequence keeps the tokens before
  /// that one. With recurrent state that has no commit, it returns to its last snapshot instead.
  void verify_drafts(std::span<const TokenRun> runs, int top_logits, const AcceptsNext& accepts_next);

  /// With Capacity::has_draft_head: has the head continue each run, whose one token is its sequence's next.
  /// Each guess needs the room of a token in the context and the pages. The sequences end as they began.
  void guess(std::span<const TokenRun> runs, int top_logits, const ChoosesGuess& choose);

  /// Null if the model reads only text.
  const ImageFormat* image_format() const { return image_format_; }
  /// Runs the vision tower on one tile of that format, and gives its TokenRun::input_rows.
  std::vector<float> encode_tile(const Image& tile);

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

  /// Finds out which steps are exact, and so how drafts are verified.
  void prepare_drafts(const Model& model, const EngineOptions& options);

  /// Appends the runs to their sequences and calls `work`. If that throws, it truncates them again.
  void append_and_run(std::span<const TokenRun> runs, int top_logits, const std::function<void()>& work);
  void run_guesses(std::span<const TokenRun> runs, int top_logits, const ChoosesGuess& choose);
  /// Returns how many tokens of each run are kept.
  std::vector<int> run_verify_step(std::span<const TokenRun> runs, int top_logits,
                                   const AcceptsNext& accepts_next);
  void check(std::span<const TokenRun> runs) const;
  void check_arrays(const TokenRun& run) const;
  void run_in_steps(std::span<const TokenRun> runs, int top_logits, const OnPrediction& on_prediction);
  void count_experts(std::span<const TokenRun> runs);
  void report(const Step& step, Stage& last, const OnPrediction& on_prediction) const;
  Prediction prediction(const Step& step, int output, std::span<const std::byte> bytes) const;

  int vocabulary_;
  int width_;
  bool deterministic_;
  int exact_tokens_ = 1;
  int verify_tokens_ = 0;
  float token_cost_ = 0;
  float position_cost_ = 0;  ///< the cache's bytes for a position, over the weights' for a token
  float guess_cost_ = 0;
  Plan plan_;
  WorkMeter meter_;
  Pipeline pipeline_;
  CachePools pools_;
  SnapshotStore snapshots_;
  ExpertCounts expert_counts_;
  std::string cache_identity_;
  /// Both belong to a stage.
  TowerRunner* tower_ = nullptr;
  const ImageFormat* image_format_ = nullptr;
};

}  // namespace trivet
