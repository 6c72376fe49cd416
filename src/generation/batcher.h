#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "generation/prefix_cache.h"
#include "generation/task.h"

namespace trivet {

struct ServingStats {
  int running = 0;
  int waiting = 0;
  /// When nothing runs, every page in use is a cached one.
  int pages = 0;
  int used_pages = 0;
  int cached_pages = 0;
  /// These count from the start. Prompt tokens are those that were evaluated, again if need be.
  uint64_t prompt_tokens = 0;
  uint64_t cached_tokens = 0;
  uint64_t generated_tokens = 0;
  uint64_t preemptions = 0;
  GuessCounts guesses;
  std::vector<LinkHealth> links;
};

/// Continuous batching: jobs join and leave between steps. When pages run short, the cache of prefixes gives
/// way first, and then the youngest job, which is evaluated again when there is room.
///
/// If the engine fixes its decode batch, it is deterministic. A token's bits depend on the shape of its step
/// and on nothing else, so a prompt is then read alone, in chunks that start at multiples of the micro-batch,
/// and only such chunks are reused. A reply's tokens always take decode steps.
class Batcher {
 public:
  /// `speculator` may be null. It serves a job that runs alone, since a batch already shares each pass over
  /// the weights. A deterministic batcher does not use it.
  explicit Batcher(Engine& engine, Speculator* speculator = nullptr);

  /// The job's prompt must be valid, and fit the context.
  void add(Job job) { waiting_.push_back(std::make_unique<Task>(std::move(job))); }
  bool is_idle() const { return running_.empty() && waiting_.empty(); }
  /// Reads some of the prompts, and gives every other running job a token. Throws if the engine fails.
  void step();
  /// Ends every job: with this error, or without one as cancelled.
  void end_all(const std::string& error);

  ServingStats stats();

 private:
  struct Turn {
    Task* task;
    int tokens;
  };

  void retire();
  void keep_for_reuse(Task& task);
  bool try_to_admit(Task& task);
  void plan_checkpoints(Task& task, int common) const;
  int pages_promised() const;
  /// At least so many would be free if the cache were empty.
  int pages_without_cache() const;

  bool is_decoding(const Task& task) const;
  std::vector<Turn> prompt_turns() const;
  void read_prompts();
  /// Returns false if there was nothing to guess.
  bool speculate();
  std::vector<Turn> decode_turns() const;
  std::vector<Run> runs_with_room(std::vector<Turn>& turns);
  void evaluate(std::vector<Turn> turns);
  void after_turn(const Turn& turn);

  Engine& engine_;
  bool is_deterministic_;
  Speculator* speculator_;
  int chunk_;
  PrefixCache cache_;
  std::deque<std::unique_ptr<Task>> waiting_;
  /// The oldest first.
  std::vector<std::unique_ptr<Task>> running_;
  ServingStats counts_;
};

}  // namespace trivet
