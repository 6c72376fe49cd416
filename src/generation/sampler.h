#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "files/metadata.h"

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
  /// As in OpenAI's API, the presence and frequency penalties count the whole reply, in place of the window.
  bool penalizes_reply = false;
};

class Sampler {
 public:
  /// `prompt_size` matters only with `penalizes_reply`.
  explicit Sampler(const SamplerSettings& settings, size_t prompt_size = 0);

  /// How many top logits are sure to include every token that the sampler could choose, or else kAllLogits.
  int top_logits_needed() const;

  /// Whether the top logits can ever be enough under these settings.
  bool can_use_top_logits() const;

  /// `history` is the sequence so far.
  Token sample(const Prediction& prediction, std::span<const Token> history);
  /// Samples from a shortlist, given that every other token is worse than `worst`. If one of those could have
  /// been chosen, it gives nothing and draws no random number.
  std::optional<Token> sample_among(std::span<const Candidate> shortlist, Candidate worst,
                                    std::span<const Token> history);

 private:
  bool subtracts() const { return settings_.presence_penalty != 0 || settings_.frequency_penalty != 0; }
  bool penalizes_window() const;
  int top_k() const { return settings_.temperature <= 0 ? 1 : settings_.top_k; }

  void penalize(std::span<const Token> history);
  /// Calls `change(logit, count)` for each candidate that is among the tokens.
  template <class Change>
  void change_used(std::span<const Token> tokens, const Change& change);
  void keep_top_k();
  void keep_likely();
  Token draw();

  SamplerSettings settings_;
  size_t prompt_size_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
  std::vector<Token> recent_;
};

}  // namespace trivet
