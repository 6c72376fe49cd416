#include "generation/batcher.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/stopwatch.h"
#include "generation/speculation/speculative_step.h"

namespace trivet {
namespace {

/// Scoring a token takes the host a pass over the whole vocabulary, for which the replies in the batch wait.
constexpr int kScoredTokensBesideReplies = 32;

}  // namespace

Batcher::Batcher(Engine& engine, Speculator* speculator, PromptCache* prompt_cache)
    : engine_(engine),
      is_deterministic_(engine.deterministic()),
      speculator_(speculator),
      chunk_(engine.plan().capacity.micro_batch),
      admission_(engine, prompt_cache) {}

void Batcher::add(Job job) {
  Tasks tasks;
  tasks.emplace_back(std::move(job), engine_.plan().max_total_tokens);
  add(tasks);
}

void Batcher::step() {
  admission_.collect_choices();
  admission_.retire();
  try {
    admission_.admit();
    admission_.copy_prompts();
    advance();
  } catch (const std::bad_alloc&) {
    // The engine has truncated the sequences that it could not finish, so the next step retries them.
    admission_.free_host_memory(std::current_exception());
  }
  admission_.retire();
}

ServingStats Batcher::stats() {
  ServingStats stats = counts_;
  stats.running = static_cast<int>(admission_.running().size());
  stats.waiting = admission_.waiting();
  stats.pages = engine_.plan().capacity.pages();
  stats.used_pages = stats.pages - engine_.free_pages();
  stats.cached_pages = admission_.cache().pages();
  stats.cached_tokens = admission_.cached_tokens();
  stats.generated_tokens = admission_.generated_tokens();
  stats.preemptions = admission_.preemptions();
  stats.experts = engine_.expert_counts();
  stats.links = engine_.links();
  return stats;
}

void Batcher::advance() {
  prefill();
  Stopwatch stopwatch;
  if (!speculate(schedule_decodes())) evaluate(schedule_decodes());
  decode_share_.add_decode_time(stopwatch.lap());
}

bool Batcher::is_decoding(const Task& task) const {
  // A sequence that returned to a snapshot after a draft is several tokens behind.
  const int most_behind = std::max(engine_.verify_tokens() - 1, 1);
  return task.evaluated() >= task.prompt_size() &&
         (is_deterministic_ || task.size() - task.evaluated() <= most_behind);
}

std::vector<Batcher::ScheduledRun> Batcher::schedule_decodes() {
  std::vector<ScheduledRun> scheduled;
  for (Task& task : admission_.running()) {
    if (task.can_run() && is_decoding(task)) scheduled.push_back({&task, 1});
  }
  return scheduled;
}

void Batcher::prefill() {
  std::vector<Task*> readers;
  std::vector<int> unread;
  bool has_decoders = false;
  for (Task& task : admission_.running()) {
    if (task.can_run() && !is_decoding(task)) {
      readers.push_back(&task);
      unread.push_back((is_deterministic_ ? task.prompt_size() : task.size()) - task.evaluated());
    } else if (task.can_run()) {
      has_decoders = true;
    }
  }
  if (readers.empty() || (has_decoders && decode_share_.is_owed())) return;

  // While others wait for their next token, the prompts get one step at a time.
  const int budget = has_decoders || is_deterministic_ ? chunk_ : engine_.prompt_chunk();
  const std::vector<int> shares = share_prompt_budget(unread, budget, is_deterministic_);
  std::vector<ScheduledRun> scheduled;
  for (size_t i = 0; i < readers.size(); ++i) {
    const bool is_cut = has_decoders && !is_deterministic_ && readers[i]->job.scores_prompt;
    const int share = is_cut ? std::min(shares[i], kScoredTokensBesideReplies) : shares[i];
    if (share > 0) scheduled.push_back({readers[i], readers[i]->next_run_size(share)});
  }
  Stopwatch stopwatch;
  if (is_deterministic_) {
    // The youngest first: it is in this step because it is short, and need not wait for the others.
    for (size_t i = scheduled.size(); i-- > 0;) evaluate({scheduled[i]});
  } else {
    evaluate(scheduled);
  }
  decode_share_.add_prompt_time(is_long_prompt(std::ranges::max(unread), chunk_) ? stopwatch.lap() : 0);
}

bool Batcher::speculate(std::span<const ScheduledRun> decodes) {
  if (speculator_ == nullptr || decodes.empty() || std::ssize(decodes) >= engine_.verify_tokens())
    return false;
  if (const Task& task = *decodes.front().task;
      decodes.size() == 1 && std::exchange(drafted_for_, task.arrival) != task.arrival) {
    if (!task.job.cache_scope || task.job.cache_scope != drafted_scope_) speculator_->forget();
    drafted_scope_ = task.job.cache_scope;
  }
  std::vector<Task*> tasks;
  for (const ScheduledRun& entry : decodes) tasks.push_back(entry.task);
  const std::optional<DraftCounts> counts = take_speculative_step(engine_, *speculator_, tasks);
  if (counts) counts_.drafts += *counts;
  return counts.has_value();
}

std::vector<TokenRun> Batcher::make_runs_fit(std::vector<ScheduledRun>& scheduled) {
  for (;; admission_.free_some_pages()) {
    std::erase_if(scheduled, [](const ScheduledRun& entry) { return !entry.task->sequence; });
    std::vector<TokenRun> runs;
    for (const auto [task, count] : scheduled) {
      // A preempted task asks for predictions where it did the first time, so that its steps give the same
      // bits.
      const int end = task->evaluated() + count;
      const bool predicts = is_decoding(*task) || end == task->size() || end == task->prompt_size();
      const bool scores = task->job.scores_prompt && task->evaluated() < task->prompt_size();
      runs.push_back({&task->sequence.value(), std::span(task->tokens).subspan(task->evaluated(), count),
                      scores ? count : static_cast<int>(predicts)});
      task->tiles.complete(runs.back(), engine_);
    }
    if (engine_.has_pages_for(runs)) return runs;
  }
}

void Batcher::evaluate(std::vector<ScheduledRun> scheduled) {
  // The runs point into the tasks' tokens, which must stay in place as they grow.
  for (const ScheduledRun& entry : scheduled) {
    std::vector<Token>& tokens = entry.task->tokens;
    if (tokens.size() == tokens.capacity()) tokens.reserve(2 * tokens.size());
  }
  const std::vector<TokenRun> runs = make_runs_fit(scheduled);
  if (runs.empty()) return;
  int top_logits = 1;
  for (const ScheduledRun& entry : scheduled)
    top_logits = std::max(top_logits, entry.task->sampler.top_logits_wanted());
  try {
    engine_.evaluate(runs, top_logits, [&](const Prediction& prediction) {
      scheduled[prediction.run].task->take_prediction(prediction);
    });
  } catch (const BadLogits& error) {
    return scheduled[error.run].task->fail(std::current_exception());
  }
  for (const auto [task, count] : scheduled) {
    const int of_prompt = std::clamp(task->prompt_size() - (task->evaluated() - count), 0, count);
    task->end.prompt_tokens += of_prompt;
    counts_.prompt_tokens += of_prompt;
    task->report_progress(task->evaluated());
    admission_.after_evaluating(*task, count);
  }
}

}  // namespace trivet
