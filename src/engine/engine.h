#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/log.h"
#include "engine/options.h"
#include "engine/plan.h"
#include "engine/sequence.h"
#include "engine/step.h"

namespace trivet {

class Stage;

/// Tokens that continue a sequence.
struct Run {
  Sequence* sequence = nullptr;
  std::span<const Token> tokens;
  /// How many of the last tokens give a prediction.
  int predictions = 1;
};

/// What the model expects after one token. One of the two spans is empty; both end with the callback.
struct Prediction {
  int run = 0;
  int position = 0;  ///< of that token in its sequence
  std::span<const Candidate> candidates;
  std::span<const float> logits;
};

using OnPrediction = std::function<void(const Prediction&)>;

/// The cache cannot take the tokens that it was given.
class ContextFull : public Error {
 public:
  using Error::Error;
};

/// A model that is loaded and ready to evaluate tokens. It allocates all its memory at the start.
/// One thread at a time may use it.
class Engine {
 public:
  /// Runs on `device`, and on `cpu` for what does not fit there. They may be the same. The devices
  /// outlive the engine; the model need not.
  Engine(const Model& model, Device& device, Device& cpu, const EngineOptions& options,
         const Progress& progress = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  const Plan& plan() const { return plan_; }
  int context() const { return plan_.capacity.context; }
  int vocabulary() const { return vocabulary_; }
  int free_pages() const { return pages_.free_pages(); }

  Sequence start_sequence() { return {pages_, context()}; }

  /// Appends each run to its sequence, in as many steps as that takes, and reports predictions in order:
  /// each as its best `candidates`, at most TopCandidatesOp::kMaxCount, or as kAllLogits.
  /// If anything throws, the callback included, the sequences are as they were before the call.
  void evaluate(std::span<const Run> runs, int candidates, const OnPrediction& on_prediction);
  void evaluate(const Run& run, int candidates, const OnPrediction& on_prediction) {
    evaluate({&run, 1}, candidates, on_prediction);
  }

 private:
  Plan allocate(const Model& model, Device& device, Device& cpu, const EngineOptions& options);
  void load(int threads, const Progress& progress);

  void check(std::span<const Run> runs) const;
  void run_in_steps(std::span<const Run> runs, int candidates, const OnPrediction& on_prediction);
  void finish_step(int candidates, const OnPrediction& on_prediction);
  Prediction prediction(int output, int result_row) const;

  int vocabulary_;
  std::vector<std::unique_ptr<Stage>> stages_;
  Plan plan_;
  PageAllocator pages_;
  Step step_;
  /// For each run of the step, the index of the caller's run that it is a part of.
  std::vector<int> step_runs_;
};

}  // namespace trivet
