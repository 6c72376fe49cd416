// An engine with a prompt cache, for the tests of what it keeps in host memory and on disk.
#pragma once

#include "fixtures/batcher_harness.h"
#include "fixtures/test_cards.h"

namespace trivet::test {

/// The device holds one long chat, and not two.
inline constexpr int kLongPrompt = 600;
inline constexpr int kShortReply = 6;

inline EngineOptions exporting(EngineOptions options = {}) {
  if (!options.context) options.context = 768;
  if (!options.micro_batch) options.micro_batch = 64;
  options.threads = 1;
  options.exports_cache = true;
  return options;
}

/// As small as its architecture allows, since the prompts span several blocks.
inline ModelFile narrow_model_of(const std::string& architecture) {
  return tiny_model({.architecture = architecture,
                     .layers = architecture == "llama" ? 2 : 4,
                     .feed_forward_width = 64,
                     .heads = 2,
                     .kv_heads = architecture == "deepseek4" ? 1 : 2,
                     .context = 2048});
}

/// Saves its prompts when it is destroyed, as a served model does.
struct CachingModel : BatcherHarness {
  CachingModel(PromptCache& cache, const ModelFile& file, const EngineOptions& options = exporting(),
               const Hardware& hardware = {{&cpu()}, &cpu()})
      : BatcherHarness(file, hardware, options, &cache) {}
  ~CachingModel() { batcher.save_all_prompts(); }

  /// Pushes everything else off the device.
  void evict(int seed = 99) { answer(random_tokens(engine.context() - 8, seed), 1); }
  void save_while_idle() {
    while (batcher.has_prompts_to_save()) batcher.step();
  }
};

/// The prompt of a chat's next turn.
inline std::vector<Token> next_turn(const std::vector<Token>& prompt, const Recorder& reply, int seed = 7) {
  return joined(joined(prompt, reply.tokens()), random_tokens(40, seed));
}

inline void expect_same_bits(const Recorder& actual, const Recorder& expected) {
  EXPECT_EQ(actual.end.get().error(), "");
  EXPECT_EQ(actual.tokens(), expected.tokens());
  EXPECT_EQ(actual.logprobs(), expected.logprobs());
}

}  // namespace trivet::test
