#pragma once

#include <span>
#include <vector>

#include "ops/experts.h"

namespace trivet {

/// Which of one layer's experts are in the device's slots, and how much each expert has lately been used.
/// This is the bookkeeping alone: whoever calls `put` copies the weights.
class ExpertCache {
 public:
  static constexpr int kNoSlot = -1;

  /// The slots start with the first experts, and are never empty.
  ExpertCache(int experts, int slots);

  int experts() const { return static_cast<int>(slot_of_.size()); }
  int slots() const { return static_cast<int>(expert_in_.size()); }
  int slot_of(int expert) const { return slot_of_[expert]; }
  bool holds(int expert) const { return slot_of_[expert] != kNoSlot; }

  /// Starts a step of so many tokens.
  void count(std::span<const ExpertChoice> choices, int tokens);
  /// How many tokens of this step chose the expert.
  int uses(int expert) const { return uses_[expert]; }
  /// How many tokens chose it, where each counts for less the longer ago it was.
  float score(int expert) const { return scores_[expert]; }
  float score_in(int slot) const { return scores_[expert_in_[slot]]; }

  /// The slot whose expert has the lowest score, or kNoSlot if there are no slots.
  int coldest() const;
  /// The same among the slots that this step does not use.
  int coldest_unused() const;
  /// Evicts the slot's expert for one that is not cached.
  void put(int expert, int slot);

 private:
  int coldest_with_uses_up_to(int most) const;

  std::vector<int> slot_of_;
  std::vector<int> expert_in_;
  std::vector<int> uses_;
  std::vector<float> scores_;
};

}  // namespace trivet
