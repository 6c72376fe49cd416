#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/log.h"
#include "engine/cache/sequence.h"
#include "engine/hardware.h"
#include "engine/options.h"
#include "engine/plan/plan.h"
#include "engine/plan/work_meter.h"
#include "engine/run/pipeline.h"
#include "engine/run/step.h"

namespace trivet {

struct Assembly;

/// What the model expects after one token. One of the two spans is empty; both end with the callback.
struct Prediction {
  int run = 0;
  int position = 0;  ///< of that token in its sequence
  std::span<const Candidate> candidates;
  /// Or the whole row of another output, if EngineOptions::output names one.
  std::span<const float> logits;
  Stage* stage = nullptr;
  int row = 0;

  /// Brings them from the device if they are not here. They last until the next such call.
  std::span<const float> all_logits() const;
};

using OnPrediction = std::function<void(const Prediction&)>;

/// The cache cannot take the tokens that it was given.
class ContextFull : public Error {
 public:
  using Error::Error;
};

/// One run's logits are NaN or infinite.
class BadLogits : public Error {
 public:
  BadLogits(const std::string& message, int failed_run) : Error(message), run(failed_run) {}

  int run;
};

/// A model that is loaded and ready to evaluate tokens. It allocates all its memory at the start, but for
/// snapshots. One thread at a time may use it.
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
  bool fixes_decode_batch() const { return fixes_decode_batch_; }
  int max_draft_tokens() const { return plan_.capacity.max_draft_tokens; }
  int free_pages() const { return room_.pages.free(); }
  bool has_pages_for(std::span<const TokenRun> runs) const;
  /// How much of a long prompt to evaluate in one call: enough to keep every stage busy most of the time.
  int prompt_chunk() const;

  Sequence start_sequence() { return Sequence(room_); }

  /// Appends each run to its sequence, in as many steps as that takes, and reports predictions in order:
  /// each as its best `candidates`, at most TopCandidatesOp::kMaxCount, or as kAllLogits.
  /// If anything throws, the callback included, the sequences are truncated to their sizes before the call.
  void evaluate(std::span<const TokenRun> runs, int top_logits, const OnPrediction& on_prediction);
  void evaluate(const TokenRun& run, int top_logits, const OnPrediction& on_prediction) {
    evaluate({&run, 1}, top_logits, on_prediction);
  }

  /// Evaluates the tokens together, and reports their predictions for as long as `keeps_next` says that the
  /// next token is wanted. The others are taken back: all of them, if the model has recurrent state.
  /// Unless it `can_take_back` so many, it holds a snapshot meanwhile, for which the caller makes room.
  void verify_draft(Sequence& sequence, std::span<const Token> tokens, int top_logits,
                    const std::function<bool(const Prediction&)>& keeps_next);

  /// Throws unless all are in the vocabulary. Any thread may call it.
  void check_tokens(std::span<const Token> tokens) const;
  /// Throws if a device or a rank is lost.
  void check_devices();
  std::vector<LinkHealth> links() const { return pipeline_.links(); }

  /// Whether the model has recurrent state or a window cache, so that only a snapshot can be forked.
  bool has_slots() const { return room_.has_slots; }
  /// Whether Sequence::truncate can stop anywhere. If not, `save` marks where it can.
  bool can_truncate_anywhere() const;
  /// Whether it can do so within the last few tokens.
  bool can_take_back(int tokens) const { return tokens <= room_.rewind; }
  /// Whether the plan allows another snapshot, and the host still has the memory for it.
  bool has_room_for_snapshot() const;
  /// Takes a snapshot: copies the sequence's slot to the host. A sequence keeps its last few, and gives up
  /// its oldest for room. Returns false if there is still none, which only costs evaluating tokens again.
  bool save(Sequence& sequence);

  /// With EngineOptions::traces, what each layer gave in the last step.
  std::vector<LayerTrace> trace() const;

 private:
  Engine(const Model& model, Device& cpu, Assembly assembly, const EngineOptions& options,
         const Progress& progress);
  void load(int threads, const Progress& progress);

  void check(std::span<const TokenRun> runs) const;
  void check_arrays(const TokenRun& run) const;
  void own_last_page(Sequence& sequence);
  Sequence::Snapshot snapshot_of(const Sequence& sequence);
  void set_slot(Sequence& sequence, const Sequence::Snapshot* snapshot);
  void refresh_slot(Sequence& sequence);
  void run_in_steps(std::span<const TokenRun> runs, int top_logits, const OnPrediction& on_prediction);
  void report(const Step& step, Stage& last, const OnPrediction& on_prediction) const;
  Prediction prediction(const Step& step, int output, std::span<const std::byte> bytes) const;

  Device& cpu_;
  int vocabulary_;
  int width_;
  bool fixes_decode_batch_;
  Plan plan_;
  WorkMeter meter_;
  SequenceRoom room_;
  Pipeline pipeline_;
};

}  // namespace trivet
