// An engine with a batcher, and the checks that the batcher's tests share.
#pragma once

#include <array>
#include <functional>

#include "engine/evaluation.h"
#include "engine/recorder.h"
#include "engine/tiny_model.h"
#include "generation/batcher.h"

namespace trivet::test {

/// One with a plain cache, one with recurrent state, and one with a window.
inline constexpr std::array kFamilies{"llama", "qwen35", "gpt-oss"};

/// An engine with its batcher, for greedy jobs.
struct BatcherHarness {
  using Change = std::function<void(Job&)>;

  BatcherHarness(const ModelFile& file, const Hardware& hardware, const EngineOptions& options)
      : engine(Model(file), hardware, options) {}
  BatcherHarness(const char* architecture, const EngineOptions& options)
      : BatcherHarness(tiny_model({.architecture = architecture}), {{&cpu()}, &cpu()}, options) {}

  std::shared_ptr<Recorder> add(const std::vector<Token>& prompt, int max_tokens, const Change& change = {}) {
    auto recorder = std::make_shared<Recorder>();
    Job job = greedy_job(prompt, max_tokens, recorder);
    if (change) change(job);
    batcher.add(std::move(job));
    return recorder;
  }

  void finish() {
    while (!batcher.is_idle()) batcher.step();
    EXPECT_EQ(batcher.stats().used_pages, batcher.stats().cached_pages) << "pages were leaked";
  }

  std::shared_ptr<Recorder> answer(const std::vector<Token>& prompt, int max_tokens,
                                   const Change& change = {}) {
    auto recorder = add(prompt, max_tokens, change);
    finish();
    return recorder;
  }

  Engine engine;
  Batcher batcher{engine};
};

inline std::vector<Token> joined(std::vector<Token> first, const std::vector<Token>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Each token must be the best, or as good as it within rounding, in one plain pass over the whole text.
inline void expect_greedy(const char* architecture, const std::vector<Token>& prompt, const Recorder& reply) {
  Engine engine(Model(tiny_model({.architecture = architecture})), cpu(), cpu(),
                {.context = 512, .many_logits = true});
  const std::vector<float> logits = logits_of(engine, joined(prompt, reply.tokens()));
  for (size_t position = prompt.size() - 1; const Token token : reply.tokens()) {
    const auto row = std::span(logits).subspan(position++ * engine.vocabulary(), engine.vocabulary());
    ASSERT_NEAR(row[token], std::ranges::max(row), 0.02) << architecture << " at " << position;
  }
}

}  // namespace trivet::test
