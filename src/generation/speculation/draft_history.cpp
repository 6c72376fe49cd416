#include "generation/speculation/draft_history.h"

namespace trivet {
namespace {

/// The rate follows about the last ten tokens, so it notices within a line that a copy begins or ends.
constexpr float kDecay = 0.9F;
constexpr int kTrialInterval = 16;

}  // namespace

void DraftHistory::expect(size_t size, std::span<const Token> draft) {
  start_ = size;
  expected_.assign(draft.begin(), draft.end());
  steps_until_trial_ = kTrialInterval;
}

void DraftHistory::score(std::span<const Token> text) {
  if (steps_until_trial_ > 0) --steps_until_trial_;
  for (size_t i = 0; i < expected_.size() && start_ + i < text.size(); ++i) {
    const bool is_hit = expected_[i] == text[start_ + i];
    hits_ = kDecay * hits_ + (is_hit ? 1.0F : 0.0F);
    misses_ = kDecay * misses_ + (is_hit ? 0.0F : 1.0F);
    if (!is_hit) break;
  }
  expected_.clear();
}

float DraftHistory::acceptance_rate() const {
  // Without evidence, half are taken to be right.
  return (hits_ + 0.5F) / (hits_ + misses_ + 1);
}

int DraftHistory::best_count(float price, int max_count) const {
  int count = 0;
  while (count < max_count && gain(price, count + 1) > gain(price, count)) ++count;
  return count;
}

float DraftHistory::gain(float price, int count) const {
  float total = 0;
  float chance = 1;
  for (int i = 0; i < count; ++i) {
    chance *= acceptance_rate();
    total += chance - price;
  }
  return total;
}

}  // namespace trivet
