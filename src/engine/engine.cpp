#include "engine/engine.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "checks/self_check.h"
#include "engine/fit.h"
#include "engine/kernel_needs.h"
#include "engine/stage.h"

namespace trivet {
namespace {

constexpr int kAllocationAttempts = 4;

bool is_finite(const Prediction& prediction) {
  return std::ranges::all_of(prediction.logits, [](float logit) { return std::isfinite(logit); }) &&
         std::ranges::all_of(prediction.candidates, [](Candidate c) { return std::isfinite(c.logit); });
}

}  // namespace

Engine::Engine(const Model& model, Device& device, Device& cpu, const EngineOptions& options,
               const Progress& progress)
    : vocabulary_(model.hyperparameters().vocabulary),
      plan_(allocate(model, device, cpu, options)),
      pages_(plan_.capacity.pages()),
      step_(plan_.capacity) {
  step_runs_.reserve(plan_.capacity.step_sequences());
  load(options.threads, progress);
}

Engine::~Engine() = default;

Plan Engine::allocate(const Model& model, Device& device, Device& cpu, const EngineOptions& options) {
  Target target = target_of(device);
  const Target host = target_of(cpu);
  std::optional<std::vector<std::string>> variants;
  for (int attempt = 1;; ++attempt) {
    Plan plan = fit(model, options, target, host);
    // The check needs some memory, so it comes before the stages take theirs.
    if (!variants)
      variants = choose_variants(*plan.stages.back().target.device, kernel_needs(model, options));
    try {
      for (const StagePlan& stage : plan.stages) {
        stages_.push_back(std::make_unique<Stage>(model, plan.capacity, stage, options, *variants));
      }
      return plan;
    } catch (const OutOfMemory&) {
      // The device gives less than it promised, so plan again for what it does give.
      stages_.clear();
      if (attempt == kAllocationAttempts || plan.stages.back().target.device != &device) throw;
      target = probed(target, plan.stages.back().use.total());
    }
  }
}

void Engine::load(int threads, const Progress& progress) {
  uint64_t total = 0;
  for (const StagePlan& stage : plan_.stages) total += stage.use.weights;
  uint64_t done = 0;
  const auto advance = [&](uint64_t bytes) {
    done = std::min(done + bytes, total);
    if (progress) progress("loading", done, total);
  };
  ThreadPool pool(threads);
  for (const auto& stage : stages_) stage->load(pool, advance);
}

void Engine::check(std::span<const Run> runs) const {
  int pages_needed = 0;
  for (const Run& run : runs) {
    if (run.sequence->allocator_ != &pages_ || std::ranges::count(runs, run.sequence, &Run::sequence) > 1) {
      fail("internal error: a batch holds a sequence twice, or one of another engine");
    }
    for (const Token token : run.tokens) {
      if (token < 0 || token >= vocabulary_) {
        fail("token id {} is not in the model's vocabulary; ids run from 0 to {}", token, vocabulary_ - 1);
      }
    }
    const size_t size = run.sequence->size() + run.tokens.size();
    if (size > static_cast<size_t>(context())) {
      throw ContextFull(fmt::format("{} tokens do not fit in the context of {}; raise -c", size, context()));
    }
    pages_needed += run.sequence->pages_needed_for(static_cast<int>(run.tokens.size()));
  }
  if (pages_needed > pages_.free_pages()) {
    throw ContextFull(
        fmt::format("the sequences together do not fit in the context of {}; raise -c", context()));
  }
}

void Engine::evaluate(std::span<const Run> runs, int candidates, const OnPrediction& on_prediction) {
  if (candidates < 0 || candidates > TopCandidatesOp::kMaxCount) {
    fail("internal error: {} candidates were asked for", candidates);
  }
  check(runs);
  for (const Run& run : runs) run.sequence->append(run.tokens);
  try {
    run_in_steps(runs, std::min(candidates, vocabulary_), on_prediction);
  } catch (...) {
    for (const Run& run : runs)
      run.sequence->truncate(run.sequence->size() - static_cast<int>(run.tokens.size()));
    step_.clear();
    step_runs_.clear();
    throw;
  }
}

void Engine::run_in_steps(std::span<const Run> runs, int candidates, const OnPrediction& on_prediction) {
  int depth = 0;
  for (const Run& run : runs) depth = std::max(depth, run.sequence->size());
  const int most_tokens = stages_.back()->most_tokens(depth);
  for (int index = 0; const Run& run : runs) {
    const int end = run.sequence->size();
    for (int position = end - static_cast<int>(run.tokens.size()); position < end;) {
      const int count = std::min(end - position, most_tokens - step_.shape.tokens);
      step_.add_run(*run.sequence, position, count, end - run.predictions);
      step_runs_.push_back(index);
      position += count;
      if (step_.shape.tokens == most_tokens || step_.shape.sequences == plan_.capacity.step_sequences()) {
        finish_step(candidates, on_prediction);
      }
    }
    ++index;
  }
  if (step_.shape.tokens > 0) finish_step(candidates, on_prediction);
}

void Engine::finish_step(int candidates, const OnPrediction& on_prediction) {
  step_.shape.candidates = candidates;
  if (step_.is_decode()) step_.pad_to_bucket(plan_.capacity.step_sequences());

  stages_.front()->run(step_);
  for (size_t i = 1; i < stages_.size(); ++i) {
    stages_[i - 1]->wait();
    stages_[i]->take_over(*stages_[i - 1], step_.shape.tokens);
    stages_[i]->run(step_);
  }

  Stage& last = *stages_.back();
  const auto outputs = static_cast<int>(step_.output_rows.size());
  if (outputs == 0) last.wait();
  for (int first = 0; first < outputs; first += last.result_rows(step_.shape)) {
    const int count = std::min(outputs - first, last.result_rows(step_.shape));
    if (!step_.is_decode()) last.compute_results(step_.shape, first, count);
    last.wait();
    for (int row = 0; row < count; ++row) on_prediction(prediction(first + row, row));
  }
  step_.clear();
  step_runs_.clear();
}

Prediction Engine::prediction(int output, int result_row) const {
  const int token = step_.output_rows[output];
  Prediction result{.run = step_runs_[step_.sequence_of[token]], .position = step_.positions[token]};
  if (step_.shape.candidates == kAllLogits) {
    result.logits = stages_.back()->logits(result_row);
  } else {
    result.candidates = stages_.back()->candidates(result_row, step_.shape.candidates);
  }
  if (!is_finite(result)) {
    fail(
        "the logits at position {} on {} are NaN or infinite; if --device CPU gives the same, the model file "
        "is "
        "damaged, and otherwise the device or its driver is at fault",
        result.position, plan_.stages.back().target.name);
  }
  return result;
}

}  // namespace trivet
