#include "engine/exact_steps.h"

#include <vector>

namespace trivet {
namespace {

/// The bytes of the logits after each token. The first `together` tokens share a step.
std::vector<std::byte> logit_bytes(Engine& engine, std::span<const Token> tokens, int together) {
  std::vector<std::byte> bytes;
  const auto keep = [&](const Prediction& prediction) {
    const std::span<const std::byte> row = std::as_bytes(prediction.logits);
    bytes.insert(bytes.end(), row.begin(), row.end());
    return true;
  };
  Sequence sequence = engine.start_sequence();
  const TokenRun run{&sequence, tokens.first(together), together};
  if (together > 0) engine.verify_drafts({&run, 1}, kAllLogits, keep);
  for (const Token& token : tokens.subspan(together))
    engine.evaluate({&sequence, {&token, 1}}, kAllLogits, keep);
  return bytes;
}

}  // namespace

bool has_exact_steps(Engine& engine, int tokens) try {
  // Both ends of a vocabulary have special tokens, whose weights may be untrained.
  std::vector<Token> text(tokens + 1);
  for (int i = 0; i <= tokens; ++i) text[i] = (engine.vocabulary() / 3 + 7 * i) % engine.vocabulary();
  return logit_bytes(engine, text, 0) == logit_bytes(engine, text, tokens);
} catch (const BadLogits&) {
  return false;  // The first request that meets the damage reports it.
}

}  // namespace trivet
