#include "engine/experts/expert_cache.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

namespace trivet {

ExpertCache::ExpertCache(int experts, int slots)
    : slot_of_(experts, kNoSlot), expert_in_(slots), uses_(experts), scores_(experts) {
  std::iota(expert_in_.begin(), expert_in_.end(), 0);
  std::ranges::copy(expert_in_, slot_of_.begin());
}

void ExpertCache::count(std::span<const ExpertChoice> choices, int tokens) {
  // About a paragraph: long enough to tell use from chance, and short enough to follow a change of subject.
  constexpr float kHalfLifeTokens = 256;
  // Keeps an unused expert's score from becoming a denormal number, on which processors are slow.
  constexpr float kMinScore = 1e-6F;

  std::ranges::fill(uses_, 0);
  for (const ExpertChoice& choice : choices) ++uses_[choice.expert];
  const float kept = std::exp2(-static_cast<float>(tokens) / kHalfLifeTokens);
  // The mean weight that the step's tokens would have now, had they come one by one.
  const float weight = (1 - kept) / (1 - std::exp2(-1 / kHalfLifeTokens)) / static_cast<float>(tokens);
  for (size_t expert = 0; expert < scores_.size(); ++expert) {
    scores_[expert] =
        std::max(scores_[expert] * kept + weight * static_cast<float>(uses_[expert]), kMinScore);
  }
}

int ExpertCache::coldest() const { return coldest_with_uses_up_to(INT_MAX); }

int ExpertCache::coldest_unused() const { return coldest_with_uses_up_to(0); }

int ExpertCache::coldest_with_uses_up_to(int most) const {
  int found = kNoSlot;
  for (int slot = 0; slot < slots(); ++slot) {
    if (uses_[expert_in_[slot]] <= most && (found == kNoSlot || score_in(slot) < score_in(found)))
      found = slot;
  }
  return found;
}

void ExpertCache::put(int expert, int slot) {
  slot_of_[expert_in_[slot]] = kNoSlot;
  slot_of_[expert] = slot;
  expert_in_[slot] = expert;
}

}  // namespace trivet
