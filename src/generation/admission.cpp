#include "generation/admission.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <new>
#include <utility>

#include "base/arithmetic.h"
#include "base/log.h"

namespace trivet {
namespace {

constexpr size_t kCachedSequencesPerSlot = 4;
constexpr size_t kSpareCachedSequences = 16;

/// Running tasks get a step at least this often while a prompt is restored.
constexpr std::chrono::milliseconds kRestoringTime{20};
/// Saving that no task waits for takes at most 1 / n of the time in which tasks run.
constexpr int kSavingShare = 10;

size_t cached_sequences(const Engine& engine) {
  return kSpareCachedSequences + kCachedSequencesPerSlot * engine.plan().capacity.sequences;
}

std::optional<ModelCache> open_model_cache(PromptCache* store, const Engine& engine, int reuse_alignment) {
  if (store == nullptr || !store->is_on()) return std::nullopt;
  if (engine.plan().capacity.exports_cache) return ModelCache(*store, engine, reuse_alignment);
  log_info("under MPI, prompts are cached on the devices only, and not in host memory or on disk");
  return std::nullopt;
}

void move_in_order(Tasks& from, Tasks::iterator task, Tasks& to) {
  to.splice(std::ranges::upper_bound(to, task->arrival, {}, &Task::arrival), from, task);
}

}  // namespace

Admission::Admission(Engine& engine, PromptCache* prompt_cache)
    : engine_(engine),
      reuse_alignment_(engine.deterministic() ? engine.plan().capacity.micro_batch : 1),
      host_(open_model_cache(prompt_cache, engine, reuse_alignment_)),
      cache_(cached_sequences(engine), host_ ? &*host_ : nullptr) {}

void Admission::enqueue(Tasks& arrivals) {
  for (Task& task : arrivals) task.arrival = ++arrivals_;
  may_admit_ = may_admit_ || !arrivals.empty();
  waiting_.splice(waiting_.end(), arrivals);
}

void Admission::admit() {
  if (!may_admit_) return;
  awaited_.reset();
  for (auto task = waiting_.begin(); task != waiting_.end();) {
    // Younger tasks would keep leaving more to be saved, so none passes one that waits for that.
    if (std::ssize(running_) == engine_.plan().capacity.sequences || awaited_) break;
    if (!task->is_choosing() && try_to_admit(*task)) {
      move_in_order(waiting_, task++, running_);
    } else {
      ++task;
    }
  }
  may_admit_ = false;
}

int Admission::reusable_tokens(const Task& task) const {
  // The last token is evaluated in any case, for its prediction.
  if (!engine_.deterministic()) return task.size() - 1;
  // From the first image on, a prompt's steps no longer start at multiples of the alignment.
  return std::min(task.prompt_size() - 1, task.tiles.first_start()) / reuse_alignment_ * reuse_alignment_;
}

bool Admission::try_to_admit(Task& task) {
  const std::optional<std::string>& scope = task.job.cache_scope;
  std::vector<Token> storage;
  const std::span<const Token> keys = task.tiles.keyed(task.tokens, storage);
  const PrefixCache::Match match =
      scope ? cache_.find(*scope, keys, reusable_tokens(task)) : PrefixCache::Match{};
  const int reused = match.reach / reuse_alignment_ * reuse_alignment_;
  // A task that has to wait anyway evicts nothing, since it might evict its own prefix.
  const int new_pages = ceil_div(task.size(), kPageTokens) - reused / kPageTokens;
  if (new_pages + reserved_pages() > engine_.free_pages() && !fits_beside_older_tasks(task)) return false;

  StoredPrefix stored = scope && host_ ? host_->find(*scope, keys, reusable_tokens(task)) : StoredPrefix{};
  if (!stored.nearest.is_nearer_than(match.nearest)) stored.nearest = match.nearest;
  const bool restores = stored.size >= reused + kPageTokens;
  if (!restores) stored.entries.clear();
  if (awaits_saving(new_pages, match)) {
    awaited_ = std::move(stored);
    return false;
  }

  Sequence sequence = reused == 0 ? engine_.start_sequence()
                      : restores  ? match.entry->sequence.fork(reused)
                                  : cache_.take(match, reused);
  while (sequence.pages_needed_for(task.size() - sequence.size()) + reserved_pages() > engine_.free_pages()) {
    if (cache_.evict()) continue;
    if (running_.empty() || running_.back().arrival < task.arrival) break;
    preempt_youngest();
  }
  cache_.keep_slots(engine_.plan().capacity.sequences - static_cast<int>(running_.size()) - 1);
  task.planned_snapshots.reserve(2);  // So `start_reading` cannot throw.
  const CacheReport report{.nearest = stored.nearest};
  if (restores)
    task.restoration = std::make_unique<Restoration>(host_->store(), std::move(stored), sequence.size());
  task.sequence.emplace(std::move(sequence));
  if (!restores) start_reading(task, report);
  return true;
}

bool Admission::awaits_saving(int pages, const PrefixCache::Match& match) {
  while (host_ && pages + reserved_pages() > engine_.free_pages()) {
    if (cache_.is_next_unsaved()) return true;
    // The match is the most recently used, and so the last to go.
    if ((match.reach > 0 && cache_.size() == 1) || !cache_.evict()) break;
  }
  return false;
}

void Admission::start_reading(Task& task, CacheReport report) {
  const int common = std::min(report.nearest.common_tokens, reusable_tokens(task));
  plan_snapshots(task, common);
  // A task that was preempted may find all its tokens in the cache, and go straight on with a draft.
  task.sequence.value().set_rope_shift(task.tiles.rope_shift(task.evaluated()));
  if (!task.start()) return;
  cached_tokens_ += task.end.cached_tokens;

  using enum CacheReport::Setback;
  const bool lacks_snapshot = engine_.needs_snapshots() && task.evaluated() + reuse_alignment_ <= common;
  if (report.setback == None)
    report.setback = lacks_snapshot ? NoSnapshot : engine_.deterministic() ? WholeChunks : None;
  report.was_searched = task.job.cache_scope.has_value();
  task.end.cache = report;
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
  running_.back().restoration.reset();
  running_.back().sequence.reset();
  move_in_order(running_, std::prev(running_.end()), waiting_);
  ++preemptions_;
  may_admit_ = true;
}

void Admission::free_some_pages() {
  if (!cache_.evict()) preempt_youngest();
}

void Admission::free_host_memory(const std::exception_ptr& failure) {
  const bool had_prefixes = cache_.clear();
  if ((host_ && host_->store().release_memory(UINT64_MAX) > 0) || had_prefixes) return;
  if (!is_idle()) (running_.empty() ? waiting_.front() : running_.back()).fail(failure);
}

/// Plans one snapshot where the prompt diverges from a cached one, since later prompts may diverge there too,
/// and one near its end, for the chat's next turn.
void Admission::plan_snapshots(Task& task, int common) const {
  task.planned_snapshots.clear();
  if (!engine_.can_save_prompts() || !task.job.cache_scope) return;
  const int min_gain = std::min(kPageTokens, engine_.plan().capacity.micro_batch);
  const auto plan = [&](int wanted, SnapshotUse use) {
    const int size = task.tiles.next_break(wanted / reuse_alignment_ * reuse_alignment_);
    const int last = task.planned_snapshots.empty() ? task.evaluated() : task.planned_snapshots.back().size;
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
  if (!task.sequence || task.restoration || !task.job.cache_scope) return;
  const std::string& scope = *task.job.cache_scope;
  may_admit_ = true;
  if (engine_.deterministic() || !task.is_over()) {
    const int size = std::min(task.evaluated(), task.prompt_size()) / reuse_alignment_ * reuse_alignment_;
    return cache_.add(scope, task.sequence->fork(size));
  }
  if (task.evaluated() > kPageTokens) task.sequence->save();
  cache_.add(scope, *std::move(task.sequence));
} catch (const std::bad_alloc&) {
  cache_.clear();
}

PrefixCache::Pressure Admission::pressure() const {
  using enum PrefixCache::Pressure;
  if (awaited_) return Awaited;
  const Plan& plan = engine_.plan();
  // A sequence that loses its snapshots is as good as evicted.
  const size_t snapshots = plan.capacity.device_snapshots + plan.snapshots.on_host;
  const size_t room = std::min(cached_sequences(engine_),
                               engine_.needs_snapshots() ? snapshots / kSnapshotsPerTurn : SIZE_MAX);
  const bool is_half_full = 2 * engine_.free_pages() < plan.capacity.pages() || 2 * cache_.size() > room;
  return is_half_full ? High : Low;
}

void Admission::copy_prompts() {
  if (!host_) return;
  restore_some();
  save_some();
}

void Admission::restore_some() {
  const auto deadline = std::chrono::steady_clock::now() + kRestoringTime;
  do {
    const auto find_ready = [&](std::chrono::milliseconds patience) {
      return std::ranges::find_if(running_, [&](const Task& task) {
        return task.restoration && task.restoration->is_ready(patience);
      });
    };
    auto task = find_ready({});
    if (task == running_.end() && std::ranges::none_of(running_, &Task::can_run))
      task = find_ready(kRestoringTime);
    if (task == running_.end()) return;
    Sequence& sequence = task->sequence.value();
    if (sequence.pages_needed_for(task->restoration->next_tokens(sequence.size())) > engine_.free_pages()) {
      free_some_pages();
    } else if (!task->restoration->advance(sequence)) {
      start_reading(*task, std::exchange(task->restoration, nullptr)->report());
    }
  } while (std::chrono::steady_clock::now() < deadline);
}

void Admission::save_some() {
  const auto start = std::chrono::steady_clock::now();
  if (!awaited_ && !running_.empty() && start < next_saving_) return;
  if (!cache_.save_some(pressure()) && running_.empty()) host_->store().wait_for_disk();
  next_saving_ = start + kSavingShare * (std::chrono::steady_clock::now() - start);
  may_admit_ = may_admit_ || awaited_;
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
