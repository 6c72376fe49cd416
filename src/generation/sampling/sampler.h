#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "files/metadata.h"
#include "generation/sampling/dry_penalty.h"
#include "generation/sampling/token_bias.h"

namespace trivet {

/// The defaults are llama.cpp's, and so is the order: logit bias, penalties, DRY, top-k, top-p, min-p, XTC,
/// temperature.
struct SamplerSettings {
  static constexpr int kDefaultTopK = 40;

  /// The defaults, except where the model's `general.sampling` keys recommend a valid value.
  static SamplerSettings recommended_by(const Metadata& metadata);

  /// The penalties apply to the tokens among the last so many; -1 means all.
  int penalty_window = 64;
  float repeat_penalty = 1;  ///< divides a positive logit, and multiplies a negative one
  float presence_penalty = 0;
  float frequency_penalty = 0;
  int top_k = kDefaultTopK;  ///< 0 keeps all
  float top_p = 0.95F;
  float min_p = 0.05F;
  float temperature = 0.8F;  ///< 0 takes the likeliest token
  uint64_t seed = 0;
  /// As in OpenAI's API, the presence and frequency penalties count the whole reply, in place of the window.
  bool penalizes_reply = false;
  /// Several for one token add up.
  std::vector<TokenBias> logit_bias;
  DrySettings dry;
  /// XTC ("exclude top choices"): with this probability, of the tokens that have at least the threshold's
  /// probability, all but the least likely are dropped. A threshold above 0.5 turns it off.
  float xtc_probability = 0;
  float xtc_threshold = 0.1F;
};

class Sampler {
 public:
  /// `prompt_size` matters only with `penalizes_reply`. The tokenizer finds DRY's breakers, and outlives the
  /// sampler. Throws an Error if a bias names a token that it lacks.
  explicit Sampler(SamplerSettings settings, size_t prompt_size = 0, const Tokenizer* tokenizer = nullptr);

  /// How many top logits are sure to include every token that the sampler could choose, or else kAllLogits.
  int top_logits_needed() const;

  /// Whether the top logits can ever be enough under these settings.
  bool can_use_top_logits() const;
  /// Whether a penalty goes through so much of a history of this size that a token may take milliseconds.
  bool looks_far_back(size_t history_size) const;

  /// `history` is the sequence so far. Throws an Error if the logit bias bans every candidate.
  Token sample(const Prediction& prediction, std::span<const Token> history);
  /// Samples from a shortlist, given that every other token is worse than `worst`. If one of those could have
  /// been chosen, it gives nothing and draws no random number.
  std::optional<Token> sample_among(std::span<const Candidate> shortlist, Candidate worst,
                                    std::span<const Token> history);

 private:
  bool subtracts() const { return settings_.presence_penalty != 0 || settings_.frequency_penalty != 0; }
  bool penalizes_window() const;
  bool uses_xtc() const { return settings_.xtc_probability > 0 && settings_.xtc_threshold <= 0.5F; }
  int top_k() const { return settings_.temperature <= 0 && !uses_xtc() ? 1 : settings_.top_k; }

  /// Applies the logit bias, the penalties and DRY.
  void penalize(std::span<const Token> history);
  /// Calls `change(logit, count)` for each candidate that is among the tokens.
  template <class Change>
  void change_used(std::span<const Token> tokens, const Change& change);
  void keep_top_k();
  void keep_likely();
  void exclude_top_choices();
  /// From 0 up to, but not including, 1.
  double random_fraction();
  Token draw();

  SamplerSettings settings_;
  size_t prompt_size_;
  /// Whether a setting can raise a logit, and so bring any token to the top.
  bool raises_logits_ = false;
  DryPenalty dry_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
  std::vector<Token> recent_;
};

}  // namespace trivet
