// DRY ("don't repeat yourself") penalizes the tokens that would continue a run of tokens for a second time.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "generation/sampling/token_bias.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// The defaults are llama.cpp's. If the last N tokens stand earlier in the window too, the token that
/// followed them there loses `multiplier * base ^ (N - allowed_length)` from its logit.
struct DrySettings {
  /// Bounds the number of breakers and the bytes of each, and so the work for a token.
  static constexpr size_t kMaxBreakers = 64;

  bool is_on() const { return multiplier != 0 && base >= 1 && window != 0; }

  float multiplier = 0;
  float base = 1.75F;
  /// A shorter repeat costs nothing.
  int allowed_length = 2;
  /// How many of the last tokens are searched; -1 means all.
  int window = 64;
  /// A repeat counts only from the token after the last of these. A token that contains one is not penalized.
  std::vector<std::string> breakers{"\n", ":", "\"", "*"};
};

class DryPenalty {
 public:
  /// Without a tokenizer there are no breakers. Throws an Error if they are too many or too long.
  DryPenalty(DrySettings settings, const Tokenizer* tokenizer);

  /// The penalties for the token after `history`, in ascending order of token. The time is linear in the
  /// window, whatever it holds. Each call's history starts with that of the call before.
  std::vector<TokenBias> after(std::span<const Token> history);

 private:
  /// Fills `matches_`.
  void match_suffixes(std::span<const Token> window);
  /// Sets `after_breaker_`. It searches only the window's tokens that no earlier call has seen.
  void find_last_breaker(std::span<const Token> history, size_t window_start);
  std::string_view text_of(Token token) const;
  bool has_breaker(Token token) const;

  DrySettings settings_;
  const Tokenizer* tokenizer_;
  /// For each shift: how many of the window's last tokens also stand that much earlier.
  std::vector<int> matches_;
  /// How much of the history has been searched for breakers, and the first token after the last of them.
  size_t searched_ = 0;
  size_t after_breaker_ = 0;
};

}  // namespace trivet
