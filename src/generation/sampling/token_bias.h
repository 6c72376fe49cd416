#pragma once

#include <algorithm>
#include <span>

#include "engine/engine.h"
#include "text/token.h"

namespace trivet {

/// Larger than any logit, and yet sums of it stay finite.
inline constexpr float kMaxBias = 1e30F;

/// What is added to one token's logit.
struct TokenBias {
  Token token = 0;
  /// Minus infinity bans the token.
  float bias = 0;
};

/// `biases` are in ascending order of token, and name none twice.
inline void add_biases(std::span<const TokenBias> biases, std::span<Candidate> candidates) {
  if (biases.empty()) return;
  for (auto& [id, logit] : candidates) {
    const auto found = std::ranges::lower_bound(biases, id, {}, &TokenBias::token);
    if (found != biases.end() && found->token == id) logit += found->bias;
  }
}

}  // namespace trivet
