#pragma once

#include <cmath>
#include <optional>

#include "engine/engine.h"

namespace trivet {

/// The best token's probability is estimated from this many logits. If it is likely, the rest add little.
inline constexpr int kDraftTopLogits = 10;

/// The best token, unless its probability is below `min_probability`.
inline std::optional<Token> likely_token(const Prediction& prediction, float min_probability) {
  const Candidate best = prediction.candidates.front();
  float total = 0;
  for (const Candidate candidate : prediction.candidates) total += std::exp(candidate.logit - best.logit);
  return 1 / total >= min_probability ? std::optional(best.id) : std::nullopt;
}

}  // namespace trivet
