#pragma once

#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "base/stopwatch.h"
#include "generation/job.h"
#include "generation/prompt_cache/restoration.h"
#include "generation/prompt_tiles.h"
#include "generation/sampling/constrained_sampler.h"
#include "generation/sampling/reasoning_budget.h"
#include "generation/speculation/draft_history.h"
#include "generation/stop_strings.h"

namespace trivet {

/// A snapshot to take when a sequence reaches this size.
struct PlannedSnapshot {
  int size = 0;
  SnapshotUse use = SnapshotUse::Turn;
};

/// A job, and how far it has come. It turns predictions into tokens, and tokens into the listener's events.
/// Whatever the job's filter, reader or listener throws is caught here, and fails this job alone.
class Task {
 public:
  /// The reply ends when it has `max_total_tokens` tokens together with the prompt.
  Task(Job taken, int max_total_tokens);

  int prompt_size() const { return static_cast<int>(job.prompt.size()); }
  int size() const { return static_cast<int>(tokens.size()); }
  int evaluated() const { return sequence ? sequence->size() : 0; }
  /// How many more tokens the reply may take.
  int tokens_left() const;
  bool is_over() const { return is_over_; }
  /// Its next token is being chosen on another thread. Until `collect_choice` has it, the task joins no step.
  bool is_choosing() const { return sampler.is_busy(); }
  bool can_run() const { return sequence && !restoration && !is_over_ && !is_choosing(); }
  /// How many tokens the next run has, if it is to have `wanted`. It ends where a snapshot is due, and as
  /// PromptTiles::run_size says.
  int next_run_size(int wanted) const;

  /// Starts the timing and records the cached tokens. Returns false, and does neither, after a preemption.
  bool start();
  /// Takes any prediction of a step. It scores a token of the prompt, continues the reply, or is not needed.
  void take_prediction(const Prediction& prediction);
  /// Tells the listener that the first `count` tokens are evaluated, if that is news about the prompt.
  void report_progress(int count);
  /// Takes the prediction that follows all of `tokens`.
  void continue_with(const Prediction& prediction);
  /// Takes the token from the other thread, if it is there. See ConstrainedSampler::collect.
  void collect_choice(bool is_idle);
  /// Ends the reply if it has reached a limit or was cancelled.
  void check_limits();
  void fail(std::exception_ptr failure) noexcept;
  /// Gives the listener what is left of the reply, for this reason.
  void finish(StopReason stop) noexcept;
  /// Tells the listener that the job has ended. It is the last call to a task.
  void report_end() noexcept;

  Job job;
  /// The prompt, and the reply so far.
  std::vector<Token> tokens;
  PromptTiles tiles;
  /// Declared after `job` and `tokens`, which its thread reads, so that it is destroyed first.
  ConstrainedSampler sampler;
  /// Holds the tokens that have been evaluated. Empty while the task waits.
  std::optional<Sequence> sequence;
  /// Set while the sequence is being filled from the prompt cache.
  std::unique_ptr<Restoration> restoration;
  /// In ascending order of size.
  std::vector<PlannedSnapshot> planned_snapshots;
  std::vector<DraftHistory> draft_histories;
  /// Counts up from task to task. The lower number has priority for pages.
  uint64_t arrival = 0;
  JobEnd end;

 private:
  /// Whether the prompt is to be read even if no token may follow it.
  bool must_read_prompt() const { return job.scores_prompt || job.max_tokens == 0; }
  void take(Choice choice);

  int max_total_tokens_;
  StopStrings stop_strings_;
  ReasoningBudget reasoning_budget_;
  /// How many tokens of the prompt the listener has heard to be read, and to be scored. Neither goes back
  /// after a preemption.
  int reported_ = -1;
  int scored_ = 1;
  /// Runs from the first admission.
  std::optional<Stopwatch> stopwatch_;
  bool is_over_ = false;
};

/// Tasks move between such lists without allocating, and stay at their addresses.
using Tasks = std::list<Task>;

}  // namespace trivet
