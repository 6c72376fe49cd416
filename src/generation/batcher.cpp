#include "generation/batcher.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace trivet {
namespace {

constexpr size_t kCachedSequencesPerSlot = 4;
constexpr size_t kSpareCachedSequences = 16;

}  // namespace

Batcher::Batcher(Engine& engine, Speculator* speculator)
    : engine_(engine),
      is_deterministic_(engine.fixes_decode_batch()),
      speculator_(is_deterministic_ ? nullptr : speculator),
      chunk_(engine.plan().capacity.micro_batch),
      cache_(kSpareCachedSequences + kCachedSequencesPerSlot * engine.plan().capacity.sequences) {}

void Batcher::step() {
  retire();
  while (!waiting_.empty() && try_to_admit(*waiting_.front())) {
    running_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }
  read_prompts();
  if (!speculate()) evaluate(decode_turns());
  retire();
}

void Batcher::end_all(const std::string& error) {
  const auto end = [&](auto& tasks) {
    for (const auto& task : tasks) {
      if (!task->is_over) task->fail(error);
      task->job.listener->on_end(task->end);
    }
    tasks.clear();
  };
  end(running_);
  end(waiting_);
}

ServingStats Batcher::stats() {
  ServingStats stats = counts_;
  stats.running = static_cast<int>(running_.size());
  stats.waiting = static_cast<int>(waiting_.size());
  stats.pages = engine_.plan().capacity.pages();
  stats.used_pages = stats.pages - engine_.free_pages();
  stats.cached_pages = cache_.pages();
  stats.links = engine_.links();
  if (speculator_ != nullptr) stats.guesses = speculator_->counts();
  return stats;
}

void Batcher::retire() {
  const auto retire_from = [&](auto& tasks) {
    for (const auto& task : tasks) {
      if (!task->is_over && task->job.listener->is_cancelled()) task->finish(StopReason::Cancelled);
      if (!task->is_over && task->job.max_tokens == 0) task->finish(StopReason::TokenLimit);
      if (task->is_over && task->end.error.empty()) keep_for_reuse(*task);
    }
    std::erase_if(tasks, [](const auto& task) {
      if (task->is_over) task->job.listener->on_end(task->end);
      return task->is_over;
    });
  };
  retire_from(running_);
  retire_from(waiting_);
}

void Batcher::keep_for_reuse(Task& task) {
  if (!task.sequence) return;
  int size = task.evaluated();
  if (is_deterministic_) {
    size = std::min(size, task.prompt_size()) / chunk_ * chunk_;
  } else if (task.is_over && size > kPageTokens) {
    engine_.save(*task.sequence);
  }
  cache_.add(task.sequence->fork(size));
}

int Batcher::pages_promised() const {
  int pages = 0;
  // Each has a page to grow into as well, so that a newcomer is not put out again at once.
  for (const auto& task : running_) {
    if (task->sequence)
      pages += task->sequence->pages_needed_for(task->size() - task->evaluated() + kPageTokens);
  }
  return pages;
}

int Batcher::pages_without_cache() const {
  int pages = engine_.plan().capacity.pages();
  for (const auto& task : running_) pages -= ceil_div(task->evaluated(), kPageTokens);
  return pages;
}

bool Batcher::try_to_admit(Task& task) {
  if (std::ssize(running_) == engine_.plan().capacity.sequences) return false;
  // The last token is evaluated in any case, for its prediction.
  const int reusable = is_deterministic_ ? (task.prompt_size() - 1) / chunk_ * chunk_ : task.size() - 1;
  const PrefixCache::Match match = cache_.find(std::span(task.tokens).first(reusable));
  const int reused = is_deterministic_ ? match.reach / chunk_ * chunk_ : match.reach;
  Sequence sequence = reused > 0 ? match.sequence->fork(reused) : engine_.start_sequence();
  const auto needed = [&] {
    return sequence.pages_needed_for(task.size() - sequence.size()) + pages_promised();
  };
  // A task that has to wait anyway leaves the cache alone, where its own prefix may be.
  const bool would_fit = running_.empty() || needed() <= pages_without_cache() - std::ssize(sequence.pages());
  while (needed() > engine_.free_pages()) {
    if (!would_fit || !cache_.evict()) return false;
  }
  if (!std::exchange(task.has_started, true)) {
    task.end.cached_tokens = sequence.size();
    counts_.cached_tokens += sequence.size();
  }
  task.sequence.emplace(std::move(sequence));
  plan_checkpoints(task, match.common);
  return true;
}

/// One for this chat's next turn, and one where the prompt parts from an earlier one, as others may too.
void Batcher::plan_checkpoints(Task& task, int common) const {
  task.checkpoints.clear();
  if (!engine_.has_slots()) return;
  for (int size : {common, task.prompt_size() - kReplyOpening}) {
    if (is_deterministic_) size = size / chunk_ * chunk_;
    const int last = task.checkpoints.empty() ? task.evaluated() : task.checkpoints.back();
    if (size >= last + std::min(kPageTokens, chunk_)) task.checkpoints.push_back(size);
  }
}

bool Batcher::is_decoding(const Task& task) const {
  return task.evaluated() >= task.prompt_size() && (is_deterministic_ || task.evaluated() + 1 == task.size());
}

std::vector<Batcher::Turn> Batcher::prompt_turns() const {
  // While others wait for their next token, a prompt gets one step at a time.
  const bool has_decoders =
      std::ranges::any_of(running_, [&](const auto& task) { return is_decoding(*task); });
  int budget = has_decoders || is_deterministic_ ? chunk_ : engine_.prompt_chunk();
  std::vector<Turn> turns;
  for (const auto& task : running_) {
    if (task->is_over || is_decoding(*task)) continue;
    int end = std::min(is_deterministic_ ? task->prompt_size() : task->size(), task->evaluated() + budget);
    const auto checkpoint = std::ranges::upper_bound(task->checkpoints, task->evaluated());
    if (checkpoint != task->checkpoints.end()) end = std::min(end, *checkpoint);
    turns.push_back({task.get(), end - task->evaluated()});
    budget -= turns.back().tokens;
    if (budget == 0 || is_deterministic_) break;
  }
  return turns;
}

/// Prompts that are read alone follow each other until they fill a micro-batch. Otherwise a burst of short
/// ones would join the decode batch one step at a time.
void Batcher::read_prompts() {
  if (!is_deterministic_) return evaluate(prompt_turns());
  for (int budget = chunk_; budget > 0;) {
    const std::vector<Turn> turns = prompt_turns();
    if (turns.empty()) return;
    budget -= turns.front().tokens;
    evaluate(turns);
  }
}

bool Batcher::speculate() {
  if (speculator_ == nullptr || running_.size() != 1 || decode_turns().empty()) return false;
  Task& task = *running_.front();
  const std::vector<Token> draft =
      speculator_->draft(engine_, task.tokens, task.job.max_tokens - task.end.generated_tokens);
  if (draft.empty()) return false;
  const Run run{&task.sequence.value(), draft};
  while (!engine_.has_pages_for({&run, 1})) {
    if (!cache_.evict()) return false;
  }
  try {
    speculator_->check(engine_, *run.sequence, draft, task.chooser.candidates_wanted(),
                       [&](const Prediction& prediction) {
                         task.continue_with(prediction, engine_.context());
                         ++counts_.generated_tokens;
                         return task.is_over ? std::nullopt : std::optional(task.tokens.back());
                       });
  } catch (const BadLogits& error) {
    task.fail(error.what());
  }
  return true;
}

std::vector<Batcher::Turn> Batcher::decode_turns() const {
  std::vector<Turn> turns;
  for (const auto& task : running_) {
    if (!task->is_over && is_decoding(*task)) turns.push_back({task.get(), 1});
  }
  return turns;
}

/// Drops the turn of a task that has to make way.
std::vector<Run> Batcher::runs_with_room(std::vector<Turn>& turns) {
  for (;;) {
    std::vector<Run> runs;
    for (const auto [task, count] : turns) {
      // A task that is evaluated again predicts where it did before, so that its steps are the same.
      const int end = task->evaluated() + count;
      const bool predicts = is_decoding(*task) || end == task->size() || end == task->prompt_size();
      runs.push_back({&task->sequence.value(), std::span(task->tokens).subspan(task->evaluated(), count),
                      predicts ? 1 : 0});
    }
    if (engine_.has_pages_for(runs)) return runs;
    if (cache_.evict()) continue;
    std::erase_if(turns, [&](const Turn& turn) { return turn.task == running_.back().get(); });
    running_.back()->sequence.reset();
    waiting_.push_front(std::move(running_.back()));
    running_.pop_back();
    ++counts_.preemptions;
  }
}

void Batcher::evaluate(std::vector<Turn> turns) {
  // The runs point into the tasks' tokens, which must stay in place as they grow.
  for (const Turn& turn : turns) {
    std::vector<Token>& tokens = turn.task->tokens;
    if (tokens.size() == tokens.capacity()) tokens.reserve(2 * tokens.size());
  }
  const std::vector<Run> runs = runs_with_room(turns);
  if (runs.empty()) return;
  int candidates = 1;
  for (const Turn& turn : turns) candidates = std::max(candidates, turn.task->chooser.candidates_wanted());
  try {
    engine_.evaluate(runs, candidates, [&](const Prediction& prediction) {
      Task& task = *turns[prediction.run].task;
      if (prediction.position + 1 < task.size()) return;  // It was chosen before the task made way.
      task.continue_with(prediction, engine_.context());
      ++counts_.generated_tokens;
    });
  } catch (const BadLogits& error) {
    return turns[error.run].task->fail(error.what());
  }
  for (const Turn& turn : turns) after_turn(turn);
}

void Batcher::after_turn(const Turn& turn) {
  Task& task = *turn.task;
  const int before = task.evaluated() - turn.tokens;
  counts_.prompt_tokens += std::clamp(task.prompt_size() - before, 0, turn.tokens);
  if (std::ranges::count(task.checkpoints, task.evaluated()) > 0) engine_.save(task.sequence.value());
  const bool has_read_prompt = before < task.prompt_size() && task.evaluated() >= task.prompt_size();
  if (has_read_prompt && !task.is_over) keep_for_reuse(task);
}

}  // namespace trivet
