#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "engine/engine.h"
#include "generation/batcher.h"
#include "generation/speculation/speculator.h"

namespace trivet {

struct GenerationRequest {
  std::span<const Token> prompt;
  /// Below 0 there is no limit.
  int max_tokens = -1;
  /// Gets each token as it is chosen. Returns false if that token ends the reply.
  std::function<bool(Token)> on_token;
  /// Asked before every token, and every few steps of the prompt. May be empty.
  std::function<bool()> is_cancelled;
};

struct GenerationReport {
  StopReason stop = StopReason::Cancelled;
  int reused_tokens = 0;  ///< of the prompt, from the call before
  int prompt_tokens = 0;  ///< that were evaluated
  double prompt_seconds = 0;
  /// The prompt gives the reply's first token. These are the others.
  int later_tokens = 0;
  double later_seconds = 0;
  GuessCounts guesses;
};

/// Continues one prompt after another, and evaluates only where each differs from the text before it.
class Generator {
 public:
  /// `speculator` may be null.
  Generator(Engine& engine, const SamplerSettings& settings, Speculator* speculator = nullptr);

  void set_sampling(const SamplerSettings& settings) { sampler_ = Sampler(settings); }

  /// Throws ContextFull if the prompt is longer than the context.
  GenerationReport generate(const GenerationRequest& request);
  int context() const { return engine_.context(); }

 private:
  /// Each of these three ends with at least one more token in the text, or with a reason to stop.
  void read_prompt(const GenerationRequest& request);
  void evaluate_rest(const GenerationRequest& request);
  /// Unless there is nothing to guess, and it returns false.
  bool speculate(const GenerationRequest& request);
  /// Below 0 if there is no limit.
  int tokens_left(const GenerationRequest& request) const;
  /// Adds a token to the text. Gives it, unless the reply ends there.
  std::optional<Token> choose(const GenerationRequest& request, const Prediction& prediction);

  Engine& engine_;
  Sequence sequence_;
  Sampler sampler_;
  Speculator* speculator_;
  /// The prompt, and the reply so far.
  std::vector<Token> text_;
  std::optional<StopReason> stop_;
  GuessCounts guesses_;
};

}  // namespace trivet
