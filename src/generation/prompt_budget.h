// Chunked prefill: which prompts a step evaluates, and how much of each.
#pragma once

#include <span>
#include <vector>

namespace trivet {

/// Shares a step's `budget` of tokens among prompts with `unread` tokens left, given in the order of arrival.
/// The shortest go first, so that they overtake long ones. The oldest gets half of the budget in any case, so
/// that none waits for ever.
///
/// With `whole_chunks`, a prompt gets all that it has left up to the budget, or nothing, and the sum may come
/// to more than the budget.
std::vector<int> share_prompt_budget(std::span<const int> unread, int budget, bool whole_chunks);

/// Whether a prompt with so many tokens to go owes replies a DecodeShare.
bool is_long_prompt(int unread, int micro_batch);

/// Keeps replies flowing beside a long prompt. One step of such a prompt can take seconds, and a reply that
/// got just one token after each would hardly end before it.
class DecodeShare {
 public:
  void add_prompt_time(double seconds) { owed_seconds_ = seconds * kShare; }
  void add_decode_time(double seconds) { owed_seconds_ -= seconds; }
  /// Whether the replies get another step before the prompt does.
  bool is_owed() const { return owed_seconds_ > 0; }

 private:
  /// The decode time that is owed, as a fraction of a prompt step's time. On a fast GPU that is less than the
  /// one decode step that follows anyway.
  static constexpr double kShare = 0.25;

  double owed_seconds_ = 0;
};

}  // namespace trivet
