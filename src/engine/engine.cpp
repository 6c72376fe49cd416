#include "engine/engine.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "engine/assembly.h"
#include "engine/cache/cache_identity.h"
#include "engine/run/tower_runner.h"

namespace trivet {
namespace {

template <class Value>
std::span<const Value> values_in(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const Value*>(bytes.data()), bytes.size() / sizeof(Value)};
}

bool is_finite(const Prediction& prediction) {
  return std::ranges::all_of(prediction.logits, [](float logit) { return std::isfinite(logit); }) &&
         std::ranges::all_of(prediction.candidates, [](Candidate c) { return std::isfinite(c.logit); });
}

}  // namespace

std::span<const float> Prediction::all_logits() const {
  return logits.empty() ? values_in<float>(stage->logits(row)) : logits;
}

Engine::Engine(const Model& model, const Hardware& hardware, const EngineOptions& options,
               const Progress& progress)
    : Engine(model, *hardware.cpu, assemble(model, hardware, options), options, progress) {}

Engine::Engine(const Model& model, Device& cpu, Assembly assembly, const EngineOptions& options,
               const Progress& progress)
    : vocabulary_(model.hyperparameters().vocabulary),
      width_(model.hyperparameters().width),
      deterministic_(options.deterministic),
      plan_(std::move(assembly.plan)),
      meter_(model, options.work_between_waits),
      pipeline_(std::move(assembly.stages), plan_.capacity, model.activations(), wanted_route(options)),
      pools_(plan_, pipeline_.caches(), options.threads),
      snapshots_(pools_, plan_.snapshots, cpu) {
  for (const auto& stage : pipeline_.stages()) tower_ = tower_ != nullptr ? tower_ : stage->tower();
  const auto has_tower = [](const StagePlan& stage) { return stage.part.has_tower; };
  if (tower_ == nullptr && std::ranges::any_of(plan_.stages, has_tower))
    fail("the vision tower cannot run in another MPI rank; use --no-mmproj-offload or --no-mmproj");
  if (tower_ != nullptr) image_format_ = &tower_->format();
  load(options.threads, progress);
  prepare_drafts(model, options);
  if (!plan_.capacity.exports_cache) return;
  cache_identity_ = engine_identity(model, plan_.capacity, options);
  for (const auto& stage : pipeline_.stages()) cache_identity_ += stage->cache_identity();
}

void Engine::load(int threads, const Progress& progress) {
  const uint64_t total = plan_.sum(&MemoryUse::weights) + plan_.sum(&MemoryUse::host_experts);
  uint64_t done = 0;
  const auto on_loaded = [&](uint64_t bytes) {
    if (done == total) return;
    done = std::min(done + bytes, total);
    if (progress) progress("loading", done, total);
  };
  ThreadPool pool(threads);
  const std::span<const std::unique_ptr<Stage>> stages = pipeline_.stages();
  // Other ranks have the last stages, and load while this one does.
  for (size_t i = stages.size(); i-- > 0;) stages[i]->load(pool, on_loaded);
  check_devices();
  on_loaded(total);
}

int Engine::prompt_chunk() const {
  // With N stages, filling and draining the pipeline leaves each idle for N - 1 steps.
  constexpr int kStepsPerIdleStep = 16;
  const auto idle = std::ranges::count_if(plan_.stages, [](const StagePlan& stage) {
    return stage.part.layers > 0 && stage.part.shard.index == 0 && !stage.part.outputs;
  });
  return plan_.capacity.micro_batch * std::max(1, kStepsPerIdleStep * static_cast<int>(idle));
}

std::vector<LayerTrace> Engine::trace() const {
  std::vector<LayerTrace> layers;
  for (const auto& stage : pipeline_.stages()) std::ranges::move(stage->trace(), std::back_inserter(layers));
  return layers;
}

std::vector<float> Engine::encode_tile(const Image& tile) {
  if (tower_ == nullptr)
    fail("the vision tower did not fit in memory; use a smaller -c or --image-max-tokens");
  return tower_->encode(tile);
}

void Engine::check_devices() {
  for (const auto& stage : pipeline_.stages()) stage->wait();
}

void Engine::check_tokens(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token < 0 || token >= vocabulary_) {
      fail("token id {} is not in the model's vocabulary; ids run from 0 to {}", token, vocabulary_ - 1);
    }
  }
}

bool Engine::has_pages_for(std::span<const TokenRun> runs) const {
  int needed = 0;
  for (const TokenRun& run : runs)
    needed += run.sequence->pages_needed_for(static_cast<int>(run.tokens.size()));
  return needed <= free_pages();
}

void Engine::check_arrays(const TokenRun& run) const {
  const size_t tokens = run.tokens.size();
  const size_t input_values = plan_.capacity.takes_input_rows ? tokens * width_ : 0;
  if ((!run.rope_positions.empty() && run.rope_positions.size() != tokens) ||
      (!run.input_rows.empty() && run.input_rows.size() != input_values)) {
    fail("internal error: a run's RoPE positions or input rows do not match its tokens, or the engine");
  }
  if (run.is_bidirectional && std::cmp_greater(tokens, plan_.capacity.micro_batch)) {
    fail("{} tokens see each other both ways, but a step has only {}; raise -ub", tokens,
         plan_.capacity.micro_batch);
  }
}

void Engine::check(std::span<const TokenRun> runs) const {
  int slots_needed = 0;
  for (const TokenRun& run : runs) {
    if (!run.sequence->can_run_on(pools_) ||
        std::ranges::count(runs, run.sequence, &TokenRun::sequence) > 1) {
      fail("internal error: a batch holds a sequence twice, a suspended one, or another engine's");
    }
    check_tokens(run.tokens);
    check_arrays(run);
    const size_t size = run.sequence->size() + run.tokens.size();
    if (size > static_cast<size_t>(context())) {
      throw ContextFull(fmt::format("{} tokens do not fit in the context of {}; raise -c", size, context()));
    }
    if (run.sequence->needs_slot() && !run.tokens.empty()) ++slots_needed;
  }
  if (slots_needed > pools_.slots.free()) {
    throw ContextFull(fmt::format("the engine holds the state of {} sequences at once; raise -np",
                                  plan_.capacity.sequences));
  }
  if (!has_pages_for(runs)) {
    throw ContextFull(fmt::format("the sequences together do not fit in the context of {}; raise -c",
                                  plan_.capacity.cache_tokens));
  }
}

void Engine::append_and_run(std::span<const TokenRun> runs, int top_logits,
                            const std::function<void()>& work) {
  if (top_logits < 0 ||
      top_logits > (plan_.capacity.output == Output::Logits ? TopCandidatesOp::kMaxCount : kAllLogits)) {
    fail("internal error: {} top logits were asked for", top_logits);
  }
  check(runs);
  for (const TokenRun& run : runs) run.sequence->prepare_to_append(static_cast<int>(run.tokens.size()));
  for (const TokenRun& run : runs) run.sequence->append(run.cache_keys.empty() ? run.tokens : run.cache_keys);
  try {
    work();
    count_experts(runs);
  } catch (...) {
    for (const TokenRun& run : runs)
      run.sequence->truncate(run.sequence->size() - static_cast<int>(run.tokens.size()));
    pipeline_.abandon();
    throw;
  }
}

void Engine::evaluate(std::span<const TokenRun> runs, int top_logits, const OnPrediction& on_prediction) {
  append_and_run(runs, top_logits,
                 [&] { run_in_steps(runs, std::min(top_logits, vocabulary_), on_prediction); });
}

void Engine::run_in_steps(std::span<const TokenRun> runs, int top_logits, const OnPrediction& on_prediction) {
  const Capacity& capacity = plan_.capacity;
  const Pipeline::OnStep on_step = [this, &on_prediction](const Step& step, Stage& last) {
    report(step, last, on_prediction);
  };
  const auto push = [&](Step& step) {
    step.shape.top_logits = top_logits;
    const int full = capacity.step_sequences();
    if (step.is_decode()) {
      step.shape.is_exact = deterministic_ && full <= exact_tokens_;
      step.pad_to(deterministic_ && !step.shape.is_exact ? full : std::min(step.bucket(), full));
    }
    pipeline_.push(on_step);
  };

  int depth = 0;
  for (const TokenRun& run : runs) depth = std::max(depth, run.sequence->size());
  const int max_tokens = std::min(meter_.max_tokens(depth), capacity.micro_batch);
  for (int index = 0; const TokenRun& run : runs) {
    const auto size = static_cast<int>(run.tokens.size());
    if (Step& step = pipeline_.next_step(); step.shape.tokens > 0 && size > 0) {
      const bool would_cut = run.is_bidirectional && step.shape.tokens + size > max_tokens;
      if (would_cut || step.shape.has_input_rows == run.input_rows.empty()) push(step);
    }
    for (int first = 0; first < size;) {
      Step& step = pipeline_.next_step();
      const int count = run.is_bidirectional ? size : std::min(size - first, max_tokens - step.shape.tokens);
      run.sequence->slide_window({run.sequence->size() - size + first, count});
      step.add(index, run, {first, count});
      first += count;
      if (step.shape.tokens >= max_tokens || step.shape.sequences == capacity.step_sequences()) push(step);
    }
    ++index;
  }
  if (pipeline_.next_step().shape.tokens > 0) push(pipeline_.next_step());
  pipeline_.drain(on_step);
}

void Engine::count_experts(std::span<const TokenRun> runs) {
  ExpertCounts counts;
  for (const auto& stage : pipeline_.stages()) counts += stage->take_expert_counts();
  const auto generates = [](const TokenRun& run) { return run.predictions == std::ssize(run.tokens); };
  // The slices of a dense network have no hit rate.
  if (plan_.head().part.host_feed_forward_layers == 0 && std::ranges::all_of(runs, generates))
    expert_counts_ += counts;
}

void Engine::report(const Step& step, Stage& last, const OnPrediction& on_prediction) const {
  const auto outputs = static_cast<int>(step[StepArray::OutputRows].size());
  const int at_once =
      step.shape.top_logits == kAllLogits ? plan_.capacity.logit_rows : plan_.capacity.top_logit_rows();
  if (outputs == 0) last.results(0, 0);
  for (int first = 0; first < outputs; first += at_once) {
    const int count = std::min(outputs - first, at_once);
    const std::span<const std::byte> rows = last.results(first, count);
    const size_t bytes = rows.size() / count;
    for (int row = 0; row < count; ++row) {
      Prediction result = prediction(step, first + row, rows.subspan(row * bytes, bytes));
      result.stage = &last;
      result.row = row;
      on_prediction(result);
    }
  }
}

Prediction Engine::prediction(const Step& step, int output, std::span<const std::byte> bytes) const {
  const int token = step[StepArray::OutputRows][output];
  Prediction result{.run = step.origins[step[StepArray::SequenceOf][token]],
                    .position = step[StepArray::Positions][token]};
  if (step.shape.top_logits == kAllLogits) {
    result.logits = values_in<float>(bytes);
  } else {
    result.candidates = values_in<Candidate>(bytes);
  }
  if (is_finite(result)) return result;
  throw BadLogits(
      fmt::format("the logits at position {} on {} are NaN or infinite; if --device CPU gives the same, the "
                  "model file is damaged, and otherwise the device or its driver is at fault",
                  result.position, plan_.head().budget.name),
      result.run);
}

}  // namespace trivet
