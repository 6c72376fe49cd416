#pragma once

#include <memory>

#include "engine/engine.h"
#include "generation/speculation/drafter.h"

namespace trivet {

/// Proposes the likeliest tokens of a draft model.
class ModelDrafter final : public TextDrafter {
 public:
  static constexpr float kDefaultMinProbability = 0.6F;

  /// The engine has EngineOptions::is_draft_model. A draft ends before a token whose probability is below
  /// `min_probability`.
  explicit ModelDrafter(std::unique_ptr<Engine> engine, float min_probability = kDefaultMinProbability);

  std::vector<Token> continue_text(std::span<const Token> text, int max_count) override;
  /// A draft model is usually about a tenth of the main one's size.
  float token_cost(const Engine& /*engine*/) const override { return 0.1F; }
  bool follows_one_text() const override { return true; }
  void forget() override { sequence_.truncate(0); }

 private:
  std::optional<Token> likely_after(std::span<const Token> tokens);

  std::unique_ptr<Engine> engine_;
  Sequence sequence_;
  float min_probability_;
};

/// Throws unless the two models give nearly all tokens the same ids.
void check_shared_vocabulary(const Metadata& draft, const Metadata& main);

}  // namespace trivet
