#pragma once

#include <span>
#include <vector>

#include "text/token.h"

namespace trivet {

/// How often one drafter has lately been right in one reply, and so how many of its tokens are worth
/// verifying. It goes by the text alone and never by the time, so that a run repeats.
///
/// A `price` is the cost of drafting and verifying a token, as a fraction of what an accepted one saves.
class DraftHistory {
 public:
  /// Remembers a draft that continues a text of `size` tokens. It need not be verified.
  void expect(size_t size, std::span<const Token> draft);
  /// Scores that draft against the text as it has grown since. Call it once in each step.
  void score(std::span<const Token> text);

  /// The number of draft tokens, up to `max_count`, that saves most.
  int best_count(float price, int max_count) const;
  /// The expected saving from so many, in accepted tokens.
  float gain(float price, int count) const;
  /// While a drafter's tokens take time and do not pay, it makes one now and then, to learn if that has
  /// changed.
  bool is_trial_due() const { return steps_until_trial_ == 0; }

  /// Set when the drafter has failed.
  bool is_stopped = false;

 private:
  /// The chance that a draft token is right, if those before it are.
  float acceptance_rate() const;

  /// Older tokens count less in these two.
  float hits_ = 0;
  float misses_ = 0;
  size_t start_ = 0;
  std::vector<Token> expected_;
  int steps_until_trial_ = 0;
};

}  // namespace trivet
