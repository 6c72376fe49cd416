#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "format/metadata.h"

namespace trivet {

/// The defaults are llama.cpp's, and so is the order: penalties, top-k, top-p, min-p, temperature.
struct SamplerSettings {
  /// The defaults, except where the model's `general.sampling` keys recommend a valid value.
  static SamplerSettings recommended_by(const Metadata& metadata);

  /// The penalties apply to the tokens among the last so many; -1 means all.
  int penalty_window = 64;
  float repeat_penalty = 1;  ///< divides a positive logit, and multiplies a negative one
  float presence_penalty = 0;
  float frequency_penalty = 0;
  int top_k = 40;  ///< 0 keeps all
  float top_p = 0.95F;
  float min_p = 0.05F;
  float temperature = 0.8F;  ///< 0 takes the likeliest token
  uint64_t seed = 0;
};

class Sampler {
 public:
  explicit Sampler(const SamplerSettings& settings);

  /// How many of the best logits are sure to hold every token that it could choose, or else kAllLogits.
  int candidates_needed() const;

  /// `history` is the sequence so far.
  Token sample(const Prediction& prediction, std::span<const Token> history);

 private:
  bool penalizes() const;
  int top_k() const { return settings_.temperature <= 0 ? 1 : settings_.top_k; }

  void penalize(std::span<const Token> history);
  void keep_top_k();
  void keep_likely();
  Token draw();

  SamplerSettings settings_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
  std::vector<Token> recent_;
};

}  // namespace trivet
