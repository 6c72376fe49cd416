#include "generation/admission.h"

#include <algorithm>
#include <iterator>
#include <new>
#include <utility>

#include "base/arithmetic.h"

namespace trivet {
namespace {

constexpr size_t kCachedSequencesPerSlot = 4;
constexpr size_t kSpareCachedSequences = 16;

void move_in_order(Tasks& from, Tasks::iterator task, Tasks& to) {
  to.splice(std::ranges::upper_bound(to, task->arrival, {}, &Task::arrival), from, task);
}

}  // namespace

Admission::Admission(Engine& engine)
    : engine_(engine),
      reuse_alignment_(engine.deterministic() ? engine.plan().capacity.micro_batch : 1),
      cache_(kSpareCachedSequences + kCachedSequencesPerSlot * engine.plan().capacity.sequences) {}

void Admission::enqueue(Tasks& arrivals) {
  for (Task& task : arrivals) task.arrival = ++arrivals_;
  may_admit_ = may_admit_ || !arrivals.empty();
  waiting_.splice(waiting_.end(), arrivals);
}

void Admission::admit() {
  if (!may_admit_) return;
  for (auto task = waiting_.begin(); task != waiting_.end();) {
    if (std::ssize(running_) == engine_.plan().capacity.sequences) break;
    if (!task->is_choosing() && try_to_admit(*task)) {
      move_in_order(waiting_, task++, running_);
    } else {
      ++task;
    }
  }
  may_admit_ = false;
}

bool Admission::try_to_admit(Task& task) {
  PrefixCache::Match match;
  if (task.job.cache_scope) {
    // The last token is evaluated in any case, for its prediction.
    const int reusable = (engine_.deterministic() ? task.prompt_size() : task.size()) - 1;
    match = cache_.find(*task.job.cache_scope,
                        std::span(task.tokens).first(reusable / reuse_alignment_ * reuse_alignment_));
  }
  const int reused = match.reach / reuse_alignment_ * reuse_alignment_;
  // A task that has to wait anyway evicts nothing, since it might evict its own prefix.
  const int new_pages = ceil_div(task.size(), kPageTokens) - reused / kPageTokens;
  if (new_pages + reserved_pages() > engine_.free_pages() && !fits_beside_older_tasks(task)) return false;

  Sequence sequence = reused > 0 ? cache_.take(match, reused) : engine_.start_sequence();
  while (sequence.pages_needed_for(task.size() - sequence.size()) + reserved_pages() > engine_.free_pages()) {
    if (cache_.evict()) continue;
    if (running_.empty() || running_.back().arrival < task.arrival) break;
    preempt_youngest();
  }
  cache_.keep_slots(engine_.plan().capacity.sequences - static_cast<int>(running_.size()) - 1);
  plan_snapshots(task, sequence.size(), match.common);
  task.sequence.emplace(std::move(sequence));
  if (task.start()) cached_tokens_ += task.end.cached_tokens;
  return true;
}

int Admission::reserved_pages() const {
  int pages = 0;
  // Each task also gets a page to grow into, so that one that was just admitted is not preempted at once.
  for (const Task& task : running_)
    pages += task.sequence.value().pages_needed_for(task.size() - task.evaluated() + kPageTokens);
  return pages;
}

bool Admission::fits_beside_older_tasks(const Task& task) const {
  int pages = ceil_div(task.size(), kPageTokens);
  for (const Task& other : running_) {
    if (other.arrival < task.arrival) pages += ceil_div(other.size() + kPageTokens, kPageTokens);
  }
  return pages <= engine_.plan().capacity.pages();
}

void Admission::preempt_youngest() {
  running_.back().sequence.reset();
  move_in_order(running_, std::prev(running_.end()), waiting_);
  ++preemptions_;
  may_admit_ = true;
}

void Admission::free_some_pages() {
  if (!cache_.evict()) preempt_youngest();
}

void Admission::free_host_memory(const std::exception_ptr& failure) {
  if (cache_.evict()) return cache_.keep_sequences(0);
  if (!is_idle()) (running_.empty() ? waiting_.front() : running_.back()).fail(failure);
}

/// Plans one snapshot where the prompt diverges from a cached one, since later prompts may diverge there too,
/// and one near its end, for the chat's next turn.
void Admission::plan_snapshots(Task& task, int reused, int common) const {
  task.planned_snapshots.clear();
  if (!engine_.can_save_prompts() || !task.job.cache_scope) return;
  const int min_gain = std::min(kPageTokens, engine_.plan().capacity.micro_batch);
  const auto plan = [&](int wanted, SnapshotUse use) {
    const int size = wanted / reuse_alignment_ * reuse_alignment_;
    const int last = task.planned_snapshots.empty() ? reused : task.planned_snapshots.back().size;
    if (size >= last + min_gain) task.planned_snapshots.push_back({size, use});
  };
  plan(common, SnapshotUse::SharedPrefix);
  plan(task.prompt_size() - kRewindTokens, SnapshotUse::Turn);
}

void Admission::after_evaluating(Task& task, int tokens) {
  for (const auto [size, use] : task.planned_snapshots) {
    if (size == task.evaluated()) task.sequence.value().save(use);
  }
  const bool has_read_prompt =
      task.evaluated() - tokens < task.prompt_size() && task.evaluated() >= task.prompt_size();
  // Cache the prompt now, for tasks that start while this one still generates.
  if (has_read_prompt && !task.is_over() && engine_.plan().capacity.sequences > 1) keep_for_reuse(task);
}

void Admission::keep_for_reuse(Task& task) try {
  if (!task.sequence || !task.job.cache_scope) return;
  const std::string& scope = *task.job.cache_scope;
  may_admit_ = true;
  if (engine_.deterministic() || !task.is_over()) {
    const int size = std::min(task.evaluated(), task.prompt_size()) / reuse_alignment_ * reuse_alignment_;
    return cache_.add(scope, task.sequence->fork(size));
  }
  if (task.evaluated() > kPageTokens) task.sequence->save();
  cache_.add(scope, *std::move(task.sequence));
} catch (const std::bad_alloc&) {
  cache_.keep_sequences(0);
}

void Admission::collect_choices() {
  for (Tasks* tasks : {&running_, &waiting_}) {
    for (Task& task : *tasks) {
      if (!task.is_choosing()) continue;
      task.collect_choice(/*is_idle=*/std::ranges::none_of(running_, &Task::can_run));
      may_admit_ = may_admit_ || !task.sequence;
    }
  }
}

uint64_t Admission::generated_tokens() const {
  uint64_t tokens = retired_tokens_;
  for (const Tasks* tasks : {&running_, &waiting_}) {
    for (const Task& task : *tasks) tokens += task.end.generated_tokens;
  }
  return tokens;
}

void Admission::retire() {
  for (Tasks* tasks : {&running_, &waiting_}) {
    tasks->remove_if([&](Task& task) {
      task.check_limits();
      if (!task.is_over() || task.is_choosing()) return false;
      if (!task.end.failure) keep_for_reuse(task);
      task.report_end();
      retired_tokens_ += task.end.generated_tokens;
      may_admit_ = true;
      return true;
    });
  }
}

void Admission::end_all(const std::exception_ptr& failure) {
  for (Tasks* tasks : {&running_, &waiting_}) {
    for (Task& task : *tasks) {
      if (!task.is_over()) failure ? task.fail(failure) : task.finish(StopReason::Cancelled);
      task.report_end();
    }
    tasks->clear();
  }
}

}  // namespace trivet
