#pragma once

#include <optional>
#include <vector>

#include "generation/job.h"

namespace trivet {

/// Counts the tokens of a reply's reasoning. When they reach Job::reasoning_budget, it dictates the tokens
/// that close the reasoning, and does so again if the model reopens it.
class ReasoningBudget {
 public:
  /// Keeps references to the job's reader and tokenizer.
  explicit ReasoningBudget(const Job& job);

  /// The token that must come next, or nothing if the model is free to choose.
  std::optional<Token> forced_token();
  /// Takes the token that came next, before the reader does.
  void accept(Token token);

 private:
  /// Null if there is no budget.
  const ReplyReader* reader_;
  const Tokenizer* tokenizer_;
  int tokens_left_;
  /// The closing tokens that are still to come, the next one last.
  std::vector<Token> closing_;
};

}  // namespace trivet
