#include "generation/speculation/speculative_step.h"

#include <algorithm>
#include <new>
#include <vector>

namespace trivet {
namespace {

/// It is 1, unless the sequence returned to a snapshot.
int unevaluated(const Task& task) { return task.size() - task.evaluated(); }

/// For each task, the tokens that it has not evaluated, and then its draft. Empty if those do not fit.
std::vector<std::vector<Token>> draft_runs(Engine& engine, Speculator& speculator,
                                           std::span<Task* const> tasks) {
  int spare_tokens = engine.verify_tokens();
  int spare_pages = engine.free_pages();
  for (const Task* task : tasks) {
    if (unevaluated(*task) > 1 + engine.max_draft_tokens()) return {};
    spare_tokens -= unevaluated(*task);
    spare_pages -= task->sequence.value().pages_needed_for(unevaluated(*task));
  }
  if (spare_tokens < 0 || spare_pages < 0) return {};

  // The plan has one snapshot for drafts.
  const bool can_undo = tasks.size() == 1 || engine.plan().capacity.commits_drafts;
  std::vector<DraftedReply> replies;
  for (Task* task : tasks) {
    Sequence& sequence = task->sequence.value();
    const auto more_pages = [&](int count) {
      return sequence.pages_needed_for(1 + count) - sequence.pages_needed_for(1);
    };
    // The step gives one token beyond the last draft token.
    int count = std::min(engine.max_draft_tokens(), task->tokens_left() - 1);
    if (!can_undo || unevaluated(*task) > 1) count = 0;
    while (more_pages(count) > spare_pages) --count;
    spare_pages -= more_pages(count);
    replies.push_back({{task->tokens, &sequence, count}, &task->draft_histories});
  }
  speculator.draft(engine, replies, spare_tokens);

  std::vector<std::vector<Token>> runs;
  for (const DraftedReply& reply : replies) {
    const auto& [text, sequence, max_count, draft] = reply.request;
    std::vector<Token>& run = runs.emplace_back(text.begin() + sequence->size(), text.end());
    if (!draft.empty() && engine.prepare_to_verify(*sequence, 1 + static_cast<int>(draft.size())))
      run.insert(run.end(), draft.begin(), draft.end());
  }
  return runs;
}

DraftCounts verify_runs(Engine& engine, std::span<Task* const> tasks, std::span<const TokenRun> runs) {
  DraftCounts total;
  int top_logits = 1;
  std::vector<int> starts;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const DraftCounts counts{.drafted = runs[i].tokens.size() - unevaluated(*tasks[i])};
    tasks[i]->end.drafts += counts;
    total += counts;
    top_logits = std::max(top_logits, tasks[i]->sampler.top_logits_wanted());
    starts.push_back(tasks[i]->evaluated());
  }
  const auto accepts_next = [&](const Prediction& prediction) {
    Task& task = *tasks[prediction.run];
    const int next = prediction.position + 1;
    if (next < task.size()) return true;
    task.continue_with(prediction);
    const std::span<const Token> rest = runs[prediction.run].tokens.subspan(next - starts[prediction.run]);
    if (rest.empty() || !task.can_run() || task.tokens.back() != rest.front()) return false;
    ++task.end.drafts.accepted;
    ++total.accepted;
    return true;
  };
  try {
    engine.verify_drafts(runs, top_logits, accepts_next);
  } catch (const BadLogits& error) {
    tasks[error.run]->fail(std::current_exception());
  }
  return total;
}

}  // namespace

std::optional<DraftCounts> take_speculative_step(Engine& engine, Speculator& speculator,
                                                 std::span<Task* const> tasks) try {
  const std::vector<std::vector<Token>> tokens = draft_runs(engine, speculator, tasks);
  if (std::ranges::all_of(tokens, [](const std::vector<Token>& run) { return run.size() == 1; }))
    return std::nullopt;
  std::vector<TokenRun> runs;
  runs.reserve(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i)
    runs.push_back({&tasks[i]->sequence.value(), tokens[i], static_cast<int>(tokens[i].size())});
  return verify_runs(engine, tasks, runs);
} catch (const std::bad_alloc&) {
  // Drafts are the first thing to give way when the host is short of memory.
  for (Task* task : tasks) {
    for (DraftHistory& history : task->draft_histories) history.is_stopped = true;
  }
  return std::nullopt;
}

}  // namespace trivet
