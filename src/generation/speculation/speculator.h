// Speculative decoding: one step evaluates the last token together with guesses at the next ones.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/engine.h"
#include "generation/speculation/drafter.h"

namespace trivet {

struct GuessCounts {
  uint64_t made = 0;
  uint64_t right = 0;

  GuessCounts operator-(const GuessCounts& earlier) const {
    return {made - earlier.made, right - earlier.right};
  }
};

/// Every token is sampled from the model's own prediction, as it would be without guesses. A guess that
/// equals the sampled token only means that the next prediction is already there. So the distribution of
/// replies is unchanged.
class Speculator {
 public:
  /// Samples the token that follows the text so far. Gives nothing if the reply ends with that.
  using Choose = std::function<std::optional<Token>(const Prediction&)>;

  /// Drafters are asked in the order in which they were added, until one has a guess.
  void add(std::unique_ptr<Drafter> drafter) { drafters_.push_back(std::move(drafter)); }

  /// The last token of `text` with guesses after it, or nothing if there are none. The reply may take
  /// `tokens_left` more tokens, or any number if that is below 0.
  std::vector<Token> draft(const Engine& engine, std::span<const Token> text, int tokens_left);
  /// Evaluates a draft on the sequence that holds the rest of its text, and chooses at least one token.
  /// The sequence may then lack more than the last of them.
  void check(Engine& engine, Sequence& sequence, std::span<const Token> draft, int candidates,
             const Choose& choose);

  const GuessCounts& counts() const { return counts_; }

 private:
  std::vector<std::unique_ptr<Drafter>> drafters_;
  GuessCounts counts_;
};

}  // namespace trivet
