#include "engine/evaluation.h"

#include "device/registry.h"
#include "self_check/harness/random.h"

namespace trivet::test {

Device& cpu() {
  static DeviceRegistry registry;
  return registry.find("CPU");
}

std::vector<Token> random_tokens(int count, uint64_t seed, int vocabulary) {
  Random random(seed);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = random.below(vocabulary);
  return tokens;
}

std::vector<float> logits_of(Engine& engine, Sequence& sequence, std::span<const Token> tokens) {
  std::vector<float> logits;
  engine.evaluate({&sequence, tokens, static_cast<int>(tokens.size())}, kAllLogits,
                  [&](const Prediction& prediction) {
                    logits.insert(logits.end(), prediction.logits.begin(), prediction.logits.end());
                  });
  return logits;
}

std::vector<float> logits_of(Engine& engine, std::span<const Token> tokens) {
  Sequence sequence = engine.start_sequence();
  return logits_of(engine, sequence, tokens);
}

}  // namespace trivet::test
