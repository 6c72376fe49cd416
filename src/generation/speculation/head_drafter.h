#pragma once

#include "generation/speculation/drafter.h"

namespace trivet {

/// Proposes the guesses of the model's own draft head, such as its MTP block, if the engine has loaded one.
class HeadDrafter final : public Drafter {
 public:
  /// A guess is already made when its probability is known, and verifying it costs a part of a step.
  static constexpr float kDefaultMinProbability = 0.3F;

  /// A draft ends before a token whose probability is below `min_probability`.
  explicit HeadDrafter(float min_probability = kDefaultMinProbability) : min_probability_(min_probability) {}

  void propose(Engine& engine, std::span<DraftRequest> requests) override;
  float token_cost(const Engine& engine) const override { return engine.guess_cost(); }

 private:
  float min_probability_;
};

}  // namespace trivet
