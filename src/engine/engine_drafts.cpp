// The members of Engine that serve speculative decoding.
#include <algorithm>
#include <climits>
#include <cmath>

#include "base/fail.h"
#include "base/log.h"
#include "engine/engine.h"
#include "engine/exact_steps.h"
#include "kernels/layout.h"

namespace trivet {
namespace {

/// The fraction of a token's weights that a GPU reads again for each further token.
float share_read_again(const ModelNeeds& needs) {
  double bytes = 0;
  for (const auto& [type, dense] : needs.dense_bytes)
    bytes += kernels::is_read_for_each_token(type) ? dense : 0;
  return static_cast<float>(bytes / needs.bytes_per_token);
}

/// Estimates, rounded up from the speeds of prompts and batches in docs/performance.md. With experts, each
/// token reads weights of its own.
float token_cost_in(const Plan& plan, const Model& model) {
  const bool uses_cpu = std::ranges::any_of(plan.stages, [](const StagePlan& stage) {
    return (stage.budget.is_cpu && stage.part.layers > 0) || stage.use.host_experts > 0;
  });
  const bool uses_gpu =
      std::ranges::any_of(plan.stages, [](const StagePlan& stage) { return !stage.budget.is_cpu; });
  const float cost = (uses_cpu ? 0.3F : 0.1F) + (model.needs().has_routed_experts ? 0.2F : 0.0F);
  return uses_gpu ? std::lerp(cost, 1.0F, share_read_again(model.needs())) : cost;
}

}  // namespace

float Engine::token_cost(int depth) const {
  // Each token attends to the cache on its own.
  const float cache = position_cost_ * static_cast<float>(depth);
  return std::lerp(token_cost_, 1.0F, cache / (1 + cache));
}

void Engine::prepare_drafts(const Model& model, const EngineOptions& options) {
  const Capacity& capacity = plan_.capacity;
  if (capacity.output != Output::Logits) return;
  token_cost_ = token_cost_in(plan_, model);
  position_cost_ = static_cast<float>(static_cast<double>(plan_.sum(&MemoryUse::paged)) / capacity.context /
                                      model.needs().bytes_per_token);
  if (capacity.has_draft_head) guess_cost_ = model.guess_cost();
  verify_tokens_ = options.is_draft_model ? 0 : capacity.verify_tokens();
  exact_tokens_ = INT_MAX;
  for (const auto& stage : pipeline_.stages()) exact_tokens_ = std::min(exact_tokens_, stage->exact_tokens());

  // The CPU's kernels fix the order of every operation. A GPU's compiler may round two kernels differently.
  if (!std::ranges::all_of(plan_.stages, [](const StagePlan& stage) { return stage.budget.is_cpu; })) {
    const int useful = deterministic_ ? capacity.top_logit_rows() : verify_tokens_;
    exact_tokens_ = std::clamp(std::min({useful, capacity.rewind_tokens(), context() - 1}), 1, exact_tokens_);
    if (exact_tokens_ > 1 && !has_exact_steps(*this, exact_tokens_)) exact_tokens_ = 1;
  }

  const int wanted = verify_tokens_;
  if (deterministic_ || options.drafts_are_optional) verify_tokens_ = std::min(wanted, exact_tokens_);
  // A padded step has other bits than an exact one.
  if (deterministic_ && capacity.step_sequences() > exact_tokens_) verify_tokens_ = 0;
  if (wanted == 0 || options.drafts_are_optional) return;
  if (verify_tokens_ <= 1) {
    log_info(
        fmt::format("note: there are no drafts, since --deterministic needs exact steps of at least -np and "
                    "2 tokens, and here they have {}",
                    exact_tokens_));
  } else if (std::min(verify_tokens_, 1 + max_draft_tokens()) > exact_tokens_) {
    log_info(fmt::format("note: drafts of {} or more tokens round differently here, which can change a reply",
                         exact_tokens_));
  }
}

bool Engine::prepare_to_verify(Sequence& sequence, int tokens) const {
  return plan_.capacity.commits_drafts || sequence.prepare_to_rewind(tokens);
}

void Engine::verify_drafts(std::span<const TokenRun> runs, int top_logits, const AcceptsNext& accepts_next) {
  const Capacity& capacity = plan_.capacity;
  int tokens = 0;
  for (const TokenRun& run : runs) {
    if (run.predictions < 1 || run.predictions > capacity.rewind_tokens() ||
        run.predictions != std::ssize(run.tokens)) {
      fail("internal error: a draft of {} tokens wants {} predictions", run.tokens.size(), run.predictions);
    }
    tokens += run.predictions;
  }
  if (runs.empty() || tokens > capacity.top_logit_rows() || std::ssize(runs) > capacity.step_sequences())
    fail("internal error: {} drafts with {} tokens do not fit in one step", runs.size(), tokens);

  std::vector<int> kept;
  append_and_run(runs, top_logits, [&] {
    kept = run_verify_step(runs, std::min(top_logits, vocabulary_), accepts_next);
    if (!capacity.commits_drafts || !pools_.has_state) return;
    pipeline_.next_step().commit(runs, kept);
    pipeline_.broadcast();
  });
  for (size_t i = 0; i < runs.size(); ++i) {
    Sequence& sequence = *runs[i].sequence;
    const int size = sequence.size() - runs[i].predictions + kept[i];
    capacity.commits_drafts ? sequence.retract(size) : sequence.truncate(size);
  }
}

std::vector<int> Engine::run_verify_step(std::span<const TokenRun> runs, int top_logits,
                                         const AcceptsNext& accepts_next) {
  Step& next = pipeline_.next_step();
  for (int index = 0; const TokenRun& run : runs) {
    run.sequence->slide_window({run.sequence->size() - run.predictions, run.predictions});
    next.add(index++, run, {0, run.predictions});
  }
  next.shape.kind = StepKind::Verify;
  next.shape.top_logits = top_logits;
  next.shape.is_exact = next.shape.tokens <= exact_tokens_;
  // An upper bound serves the kernels, and lets all steps with these counts share a recording.
  next.shape.longest_run = next.shape.tokens - next.shape.sequences + 1;

  std::vector<int> kept(runs.size());
  const Pipeline::OnStep on_step = [&](const Step& step, Stage& last) {
    const std::span<const std::byte> rows = last.results(0, step.shape.tokens);
    const size_t bytes = rows.size() / step.shape.tokens;
    for (size_t run = 0; run < runs.size(); ++run) {
      // The rows after a rejected token are never looked at, so their logits need not be finite.
      for (bool goes_on = true; goes_on && kept[run] < runs[run].predictions; ++kept[run]) {
        const int row = step[StepArray::RunStarts][run] + kept[run];
        Prediction result = prediction(step, row, rows.subspan(row * bytes, bytes));
        result.stage = &last;
        result.row = row;
        goes_on = accepts_next(result);
      }
    }
  };
  pipeline_.push(on_step);
  pipeline_.drain(on_step);
  return kept;
}

void Engine::guess(std::span<const TokenRun> runs, int top_logits, const ChoosesGuess& choose) {
  const auto can_guess = [](const TokenRun& run) {
    return run.tokens.size() == 1 && run.sequence->size() > 0;
  };
  if (!plan_.capacity.has_draft_head || !std::ranges::all_of(runs, can_guess) ||
      std::ssize(runs) > plan_.capacity.step_sequences() || top_logits > TopCandidatesOp::kMaxCount) {
    fail("internal error: the draft head cannot guess for these {} runs", runs.size());
  }
  std::vector<int> sizes;
  for (const TokenRun& run : runs) sizes.push_back(run.sequence->size());
  const auto retract = [&] {
    for (size_t i = 0; i < runs.size(); ++i) runs[i].sequence->retract(sizes[i]);
  };
  try {
    run_guesses(runs, std::min(top_logits, vocabulary_), choose);
  } catch (...) {
    retract();
    pipeline_.abandon();
    throw;
  }
  retract();
}

void Engine::run_guesses(std::span<const TokenRun> runs, int top_logits, const ChoosesGuess& choose) {
  std::vector<std::optional<Token>> next;
  for (const TokenRun& run : runs) next.emplace_back(run.tokens.front());
  const OnPrediction on_guess = [&](const Prediction& guess) {
    if (next[guess.run]) next[guess.run] = choose(guess);
  };
  const auto goes_on = [](const std::optional<Token>& token) { return token.has_value(); };
  for (StepKind kind = StepKind::FirstGuess; std::ranges::any_of(next, goes_on); kind = StepKind::NextGuess) {
    Step& step = pipeline_.next_step();
    for (int index = 0; const TokenRun& run : runs) {
      if (const std::optional<Token>& token = next[index]) {
        const TokenRun guessed{run.sequence, {&*token, 1}};
        check({&guessed, 1});
        run.sequence->prepare_to_append(1);
        run.sequence->append(guessed.tokens);
      }
      // A run that has ended repeats its last token, since each guess goes on from its own row of the last.
      step.add(index++, {run.sequence, run.sequence->tokens().last(1)}, {0, 1});
    }
    step.shape.kind = kind;
    step.shape.top_logits = top_logits;
    pipeline_.run_on_last([&](const Step& done, Stage& last) { report(done, last, on_guess); });
  }
}

}  // namespace trivet
