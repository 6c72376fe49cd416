#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "generation/chooser.h"
#include "generation/job.h"

namespace trivet {

/// A job, and how far it has come.
struct Task {
  explicit Task(Job taken) : job(std::move(taken)), chooser(job), tokens(job.prompt) {}

  int prompt_size() const { return static_cast<int>(job.prompt.size()); }
  int size() const { return static_cast<int>(tokens.size()); }
  int evaluated() const { return sequence ? sequence->size() : 0; }

  /// Takes the prediction that follows all of `tokens`.
  void continue_with(const Prediction& prediction, int context);
  void finish(StopReason stop);
  void fail(std::string error);

  Job job;
  Chooser chooser;
  /// The prompt, and the reply so far.
  std::vector<Token> tokens;
  /// Those of them that are evaluated. Empty while the task waits.
  std::optional<Sequence> sequence;
  /// The sizes at which the sequence is to be saved.
  std::vector<int> checkpoints;
  bool has_started = false;
  bool is_over = false;
  JobEnd end;
};

}  // namespace trivet
