// What a listener hears about a prompt: its progress, and its tokens' log-probabilities.
#include <algorithm>
#include <cmath>

#include "fixtures/batcher_harness.h"

namespace trivet::test {
namespace {

void score_prompt(Job& job) {
  job.scores_prompt = true;
  job.top_logprobs = 3;
}

void expect_scores(const char* family, const std::vector<Token>& prompt, const Recorder& heard) {
  Engine engine(Model(tiny_model({.architecture = family})), cpu(), cpu(),
                {.context = 128, .many_logits = true});
  const std::vector<float> logits = logits_of(engine, prompt);
  ASSERT_EQ(heard.prompt_choices.size(), prompt.size() - 1);
  for (size_t position = 0; const Choice& choice : heard.prompt_choices) {
    const auto row = std::span(logits).subspan(position++ * engine.vocabulary(), engine.vocabulary());
    double total = 0;
    for (const float logit : row) total += std::exp(logit);
    ASSERT_EQ(choice.token, prompt[position]);
    ASSERT_NEAR(choice.logprob, row[choice.token] - std::log(total), 0.02) << family << " at " << position;
    ASSERT_EQ(choice.top_logprobs.size(), 3U);
    ASSERT_NEAR(choice.top_logprobs[0].logit, std::ranges::max(row) - std::log(total), 0.02);
  }
}

TEST(PromptReports, ProgressComesAtTheStartAndAfterEachStep) {
  BatcherHarness harness("llama", {.context = 128, .micro_batch = 16});
  using Reports = std::vector<PromptProgress>;
  const std::vector<Token> prompt = random_tokens(40);
  EXPECT_EQ(harness.answer(prompt, 1)->progress,
            (Reports{{40, 0, 0}, {40, 0, 16}, {40, 0, 32}, {40, 0, 40}}));
  EXPECT_EQ(harness.answer(joined(prompt, random_tokens(20, 2)), 3)->progress,
            (Reports{{60, 40, 0}, {60, 40, 16}, {60, 40, 20}}));
}

TEST(PromptReports, ACachedPromptIsScoredWholeWithOrWithoutAReply) {
  const std::vector<Token> prompt = random_tokens(40);
  for (const char* family : kFamilies) {
    BatcherHarness harness(family, {.context = 128, .micro_batch = 16});
    harness.answer(prompt, 1);
    for (const int max_tokens : {0, 2}) {
      const auto heard = harness.answer(prompt, max_tokens, score_prompt);
      expect_scores(family, prompt, *heard);
      EXPECT_EQ(heard->count, max_tokens);
      EXPECT_EQ(heard->end.get().stop, StopReason::TokenLimit);
      EXPECT_EQ(heard->end.get().prompt_tokens, 40);
    }
    EXPECT_TRUE(harness.answer({5}, 0, score_prompt)->prompt_choices.empty());
  }
}

TEST(PromptReports, APromptIsScoredInShortStepsOnlyBesideAReply) {
  BatcherHarness harness("llama", {.context = 256, .micro_batch = 128, .sequences = 2});
  using Reports = std::vector<PromptProgress>;
  const std::vector<Token> prompt = random_tokens(70);
  EXPECT_EQ(harness.answer(prompt, 0, score_prompt)->progress, (Reports{{70, 0, 0}, {70, 0, 70}}));
  harness.add(random_tokens(4, 2), 10);
  harness.batcher.step();
  const auto heard = harness.answer(prompt, 0, score_prompt);
  EXPECT_EQ(heard->progress, (Reports{{70, 0, 0}, {70, 0, 32}, {70, 0, 64}, {70, 0, 70}}));
  expect_scores("llama", prompt, *heard);
}

TEST(PromptReports, APreemptedJobReportsNothingTwice) {
  BatcherHarness harness("llama", {.context = 128, .micro_batch = 16, .sequences = 2});
  const std::vector<Token> prompt = random_tokens(20);
  harness.add(random_tokens(20, 2), 90);
  const auto heard = harness.answer(prompt, 90, score_prompt);
  EXPECT_GT(harness.batcher.stats().preemptions, 0U);
  expect_scores("llama", prompt, *heard);
  expect_greedy("llama", prompt, *heard);
}

}  // namespace
}  // namespace trivet::test
