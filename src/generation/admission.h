#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>

#include "generation/prefix_cache.h"
#include "generation/task.h"

namespace trivet {

/// Shares out the engine's pages and slots among running tasks, waiting tasks and cached prefixes.
///
/// Older tasks have priority. A younger task may use pages that a waiting older one cannot use yet, and is
/// preempted when the older one can: it goes back to waiting, and its tokens are later evaluated again.
/// Cached prefixes are evicted before any task is preempted.
class Admission {
 public:
  /// `prompt_cache` may be null, and otherwise outlives this.
  Admission(Engine& engine, PromptCache* prompt_cache);

  /// In the order of arrival.
  Tasks& running() { return running_; }
  int waiting() const { return static_cast<int>(waiting_.size()); }
  bool is_idle() const { return running_.empty() && waiting_.empty(); }
  PrefixCache& cache() { return cache_; }
  uint64_t cached_tokens() const { return cached_tokens_; }
  uint64_t generated_tokens() const;
  uint64_t preemptions() const { return preemptions_; }

  /// Moves all of `arrivals` to the waiting tasks.
  void enqueue(Tasks& arrivals);
  /// Starts the waiting tasks that there is room for.
  void admit();
  /// Spends a little time on copies from the prompt cache and to it.
  void copy_prompts();
  bool has_prompts_to_save() { return cache_.has_sequence_to_save(pressure()); }
  /// Gives tasks the tokens that were chosen for them on other threads.
  void collect_choices();
  /// Ends the tasks that are over or cancelled, and caches what they evaluated.
  void retire();
  /// Ends every task: with this failure, or without one as cancelled.
  void end_all(const std::exception_ptr& failure);

  /// Takes a snapshot or caches the prompt, if one is due now that the task has evaluated `tokens` more.
  void after_evaluating(Task& task, int tokens);
  /// Evicts a cached prefix, or if there is none, preempts the youngest running task.
  void free_some_pages();
  /// For when an allocation has failed: empties the cache, or if it is empty, fails the youngest task.
  void free_host_memory(const std::exception_ptr& failure);

 private:
  /// The most tokens of the task that may come from a cache.
  int reusable_tokens(const Task& task) const;
  bool try_to_admit(Task& task);
  /// Evicts prefixes other than the match until so many pages are free. Returns true, and stops, if the next
  /// one has to be saved first.
  bool awaits_saving(int pages, const PrefixCache::Match& match);
  /// Lets the task evaluate what the caches did not give it.
  void start_reading(Task& task, CacheReport report);
  /// The pages that the running tasks will still take for the tokens that they have.
  int reserved_pages() const;
  /// Whether the task would fit if the cache were empty and the younger tasks were preempted.
  bool fits_beside_older_tasks(const Task& task) const;
  void preempt_youngest();
  void plan_snapshots(Task& task, int common) const;
  void keep_for_reuse(Task& task);

  PrefixCache::Pressure pressure() const;
  void restore_some();
  void save_some();

  Engine& engine_;
  /// Only multiples of this many tokens of a prompt are reused: 1, or in deterministic mode the micro-batch.
  int reuse_alignment_;
  std::optional<ModelCache> host_;
  PrefixCache cache_;
  /// Set while a task waits for a prefix to be saved. Holding what it will restore keeps that from eviction.
  std::optional<StoredPrefix> awaited_;
  std::chrono::steady_clock::time_point next_saving_;
  /// Both are in the order of arrival.
  Tasks running_;
  Tasks waiting_;
  /// Whether anything has happened since the last `admit` that could let a waiting task start.
  bool may_admit_ = false;
  uint64_t arrivals_ = 0;
  uint64_t cached_tokens_ = 0;
  uint64_t retired_tokens_ = 0;
  uint64_t preemptions_ = 0;
};

}  // namespace trivet
