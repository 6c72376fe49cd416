#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "generation/admission.h"
#include "generation/prompt_budget.h"
#include "generation/speculation/speculator.h"

namespace trivet {

struct ServingStats {
  int running = 0;
  int waiting = 0;
  /// When nothing runs, every page in use is a cached one.
  int pages = 0;
  int used_pages = 0;
  int cached_pages = 0;
  /// Totals since the start. Prompt tokens count each time that they are evaluated.
  uint64_t prompt_tokens = 0;
  uint64_t cached_tokens = 0;
  uint64_t generated_tokens = 0;
  uint64_t preemptions = 0;
  DraftCounts drafts;
  ExpertCounts experts;
  std::vector<LinkHealth> links;
};

/// Continuous batching: jobs join and leave between steps. Admission decides which of them run, and this
/// class what each step evaluates.
///
/// With EngineOptions::deterministic, the batcher is deterministic. A token's bits depend on the shape
/// of its step and on nothing else, so a prompt is then read alone, in chunks that start at multiples of the
/// micro-batch, and only such chunks are reused. A reply's tokens always take decode steps.
class Batcher {
 public:
  /// `speculator` may be null. `prompt_cache` may be null too, and needs EngineOptions::exports_cache.
  explicit Batcher(Engine& engine, Speculator* speculator = nullptr, PromptCache* prompt_cache = nullptr);

  const Engine& engine() const { return engine_; }

  /// The job's prompt must have passed `check_prompt`.
  void add(Job job);
  /// Moves all of `tasks` into the batcher, and allocates nothing.
  void add(Tasks& tasks) { admission_.enqueue(tasks); }
  bool is_idle() const { return admission_.is_idle(); }
  /// Evaluates some prompt tokens, and gives every other running job a token. Throws if the engine fails.
  void step();
  /// Ends every job: with this failure, or without one as cancelled.
  void end_all(const std::exception_ptr& failure) { admission_.end_all(failure); }
  /// Whether `step` has work even while the batcher is idle.
  bool has_prompts_to_save() { return admission_.has_prompts_to_save(); }
  /// For before the engine is unloaded.
  void save_all_prompts() { admission_.cache().save_all(); }
  void keep_latest_prefix_only() { admission_.cache().keep_sequences(1); }

  ServingStats stats();

 private:
  /// A task's part of one call to the engine.
  struct ScheduledRun {
    Task* task;
    int tokens;
  };

  bool is_decoding(const Task& task) const;
  std::vector<ScheduledRun> schedule_decodes();
  void advance();
  void prefill();
  /// Takes the decode step with drafts. Returns false if there were none, or no room for any.
  bool speculate(std::span<const ScheduledRun> decodes);
  /// Frees pages until the runs fit, and removes from `scheduled` the tasks that this preempts.
  std::vector<TokenRun> make_runs_fit(std::vector<ScheduledRun>& scheduled);
  void evaluate(std::vector<ScheduledRun> scheduled);

  Engine& engine_;
  bool is_deterministic_;
  Speculator* speculator_;
  int chunk_;
  Admission admission_;
  DecodeShare decode_share_;
  /// The arrival and the cache scope of the task that last ran alone, whose text a drafter may remember.
  uint64_t drafted_for_ = 0;
  std::optional<std::string> drafted_scope_;
  ServingStats counts_;
};

}  // namespace trivet
