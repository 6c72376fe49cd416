#include "generation/sampling/reasoning_budget.h"

#include <algorithm>
#include <string>

namespace trivet {

ReasoningBudget::ReasoningBudget(const Job& job)
    : reader_(job.reasoning_budget >= 0 && job.tokenizer != nullptr ? job.reader.get() : nullptr),
      tokenizer_(job.tokenizer),
      tokens_left_(job.reasoning_budget) {}

std::optional<Token> ReasoningBudget::forced_token() {
  if (reader_ != nullptr && tokens_left_ == 0 && closing_.empty()) {
    if (const std::string markup = reader_->end_of_reasoning(); !markup.empty()) {
      closing_ = tokenizer_->encode(markup, {.add_bos = false});
      std::ranges::reverse(closing_);
    }
  }
  return closing_.empty() ? std::nullopt : std::optional(closing_.back());
}

void ReasoningBudget::accept(Token token) {
  if (reader_ == nullptr) return;
  if (tokens_left_ > 0 && !reader_->end_of_reasoning().empty()) --tokens_left_;
  if (!closing_.empty() && closing_.back() == token) return closing_.pop_back();
  closing_.clear();  // If a grammar refused the forced token, the closing starts afresh.
}

}  // namespace trivet
