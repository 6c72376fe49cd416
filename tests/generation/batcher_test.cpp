// Continuous batching, a step at a time.
#include "generation/batcher.h"

#include <cmath>

#include "fixtures/batcher_harness.h"
#include "fixtures/test_cards.h"
#include "self_check/harness/random.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

TEST(Batcher, JobsThatOverfillTheCacheWaitOrAreRecomputedAndNoneIsLost) {
  for (const char* architecture : kFamilies) {
    BatcherHarness harness(architecture, {.context = 256, .micro_batch = 24, .sequences = 4});
    std::vector<std::pair<std::vector<Token>, std::shared_ptr<Recorder>>> jobs;
    for (int i = 0; i < 7; ++i) {
      const std::vector<Token> prompt = joined(random_tokens(i % 2 * 40), random_tokens(1 + 9 * i, i + 2));
      jobs.emplace_back(prompt, harness.add(prompt, 100));
    }
    harness.finish();
    EXPECT_GT(harness.batcher.stats().preemptions, 0U);
    for (const auto& [prompt, reply] : jobs) {
      EXPECT_EQ(reply->end.get().stop, StopReason::TokenLimit);
      EXPECT_EQ(reply->choices.size(), 100U);
      expect_greedy(architecture, prompt, *reply);
    }
  }
}

TEST(Batcher, ALaterTurnEvaluatesOnlyItsNewTokens) {
  for (const char* architecture : kFamilies) {
    SCOPED_TRACE(architecture);
    BatcherHarness harness(architecture, {.context = 1024, .micro_batch = 64, .sequences = 2});
    const auto evaluated_old_tokens = [&](const std::vector<Token>& old) {
      const std::vector<Token> prompt =
          joined(old, std::vector<Token>(50, static_cast<Token>(old.size() % 300)));
      const uint64_t before = harness.batcher.stats().prompt_tokens;
      const auto reply = harness.answer(prompt, 10);
      expect_greedy(architecture, prompt, *reply);
      EXPECT_EQ(harness.batcher.stats().prompt_tokens - before,
                prompt.size() - reply->end.get().cached_tokens);
      return static_cast<int>(old.size()) - reply->end.get().cached_tokens;
    };
    const std::vector<Token> first = random_tokens(150);
    const std::vector<Token> whole_turn = joined(first, harness.answer(first, 70)->tokens());
    harness.answer(random_tokens(60, 9), 5);
    EXPECT_EQ(evaluated_old_tokens(whole_turn), 1);
    // The template leaves out the reply's opening and its reasoning.
    EXPECT_LE(evaluated_old_tokens({first.begin(), first.end() - 3}), kRewindTokens);
    // An edit in mid-prompt finds no snapshot the first time, and leaves one for the next.
    const int edited = evaluated_old_tokens({first.begin(), first.begin() + 90});
    EXPECT_EQ(edited, harness.engine.needs_snapshots() ? 90 : 0);
    EXPECT_EQ(evaluated_old_tokens(joined({first.begin(), first.begin() + 90}, {299})), 1);
  }
}

TEST(Batcher, AJobThatMustWaitKeepsItsCachedPrefix) {
  BatcherHarness harness("llama", {.context = 320, .sequences = 2});
  const std::vector<Token> first = random_tokens(64);
  harness.answer(first, 1);
  harness.add(random_tokens(170, 2), 20);
  const auto second = harness.answer(joined(first, random_tokens(150, 3)), 1);
  EXPECT_EQ(second->end.get().cached_tokens, 64);
}

TEST(Batcher, CancellingStopsThatJobAloneWhereverItIs) {
  BatcherHarness harness("llama", {.context = 1024, .micro_batch = 16, .sequences = 3});
  const auto survivor = harness.add(random_tokens(5, 1), 40);
  const auto in_decode = harness.add(random_tokens(5, 2), -1);
  const auto in_prompt = harness.add(random_tokens(400, 3), -1);
  const auto queued = harness.add(random_tokens(5, 4), -1);
  in_decode->cancel_after = 3;
  harness.batcher.step();
  queued->cancelled = in_prompt->cancelled = true;
  harness.batcher.step();
  EXPECT_TRUE(queued->has_ended() && in_prompt->has_ended());
  harness.finish();
  for (const auto& job : {queued, in_prompt, in_decode})
    EXPECT_EQ(job->end.get().stop, StopReason::Cancelled);
  EXPECT_EQ(in_decode->choices.size(), 3U);
  EXPECT_EQ(harness.batcher.stats().prompt_tokens, 16U);
  EXPECT_EQ(survivor->choices.size(), 40U);
  expect_greedy("llama", random_tokens(5, 1), *survivor);
}

TEST(Batcher, AReplyEndsWhereTheContextDoes) {
  BatcherHarness harness("llama", {.context = 64, .sequences = 2});
  const auto reply = harness.answer(random_tokens(60), -1);
  EXPECT_EQ(reply->end.get().stop, StopReason::ContextFull);
  EXPECT_EQ(reply->choices.size(), 5U);
  EXPECT_EQ(harness.answer(random_tokens(9), 0)->choices.size(), 0U);
}

TEST(Batcher, LogitsThatAreNotFiniteFailTheirOwnJobAlone) {
  ModelFile file = tiny_model();
  std::vector<float> table = file.tensors.front().to_floats();
  table[300 * 64] = std::nanf("");
  file.tensors.front().data = std::as_bytes(std::span(table));
  std::vector<float> bias(301);
  bias[300] = -100;
  set_vector(file, "output.bias", bias);
  BatcherHarness harness(file, {{&cpu()}, &cpu()}, {.sequences = 3});
  const std::array replies{harness.add({1, 2}, 8), harness.add({1, 300}, 8), harness.add({3, 4}, 8)};
  harness.finish();
  EXPECT_THAT(replies[1]->end.get().error(), testing::HasSubstr("NaN"));
  EXPECT_EQ(replies[0]->tokens(), harness.answer({1, 2}, 8)->tokens());
  EXPECT_EQ(replies[2]->choices.size(), 8U);
}

/// Allows the multiples of a number.
class Multiples final : public TokenFilter {
 public:
  explicit Multiples(int factor) : factor_(factor) {}
  bool allows(Token token) override { return token % factor_ == 0; }
  void accept(Token token) override { EXPECT_TRUE(allows(token)); }

  std::vector<Token> allowed() override {
    std::vector<Token> tokens;
    for (Token token = 0; token < 1000; token += factor_) tokens.push_back(token);
    return tokens;
  }

 private:
  int factor_;
};

TEST(Batcher, AFilterGetsTheBestAllowedTokenAndLogprobsAreTheModels) {
  BatcherHarness harness("llama", {.sequences = 2});
  const std::vector<Token> prompt = random_tokens(9);
  const std::vector<float> all = logits_of(harness.engine, prompt);
  const auto logits = std::span(all).last(301);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit);
  for (const int factor : {1, 2, 97, 150, 299, 400}) {
    const auto reply = std::make_shared<Recorder>();
    Job job = greedy_job(prompt, 1, reply);
    job.filter = std::make_unique<Multiples>(factor);
    job.top_logprobs = 3;
    harness.batcher.add(std::move(job));
    harness.finish();
    Token best = 0;
    for (Token token = 0; token < 301; token += factor) best = logits[token] > logits[best] ? token : best;
    const Choice& choice = reply->choices.at(0);
    EXPECT_EQ(choice.token, best);
    EXPECT_NEAR(choice.logprob, logits[best] - std::log(total), 0.01);
    ASSERT_EQ(choice.top_logprobs.size(), 3U);
    EXPECT_NEAR(choice.top_logprobs[0].logit, std::ranges::max(logits) - std::log(total), 0.01);
  }
}

TEST(Batcher, ServesOverSplits) {
  for (const SplitMode mode : {SplitMode::Layer, SplitMode::Row}) {
    TestCards cards(2);
    BatcherHarness harness(tiny_model({.architecture = "qwen35"}), cards.hardware(),
                           {.micro_batch = 16, .sequences = 2, .split = mode});
    const std::vector<Token> first = random_tokens(50);
    harness.add(random_tokens(30, 2), 20);
    const std::vector<Token> second = joined(joined(first, harness.answer(first, 9)->tokens()), {1, 2});
    const auto reply = harness.answer(second, 9);
    EXPECT_EQ(reply->end.get().cached_tokens, 58);
    expect_greedy("qwen35", second, *reply);
    EXPECT_EQ(harness.batcher.stats().links.at(0).name, "between TEST0 and TEST1");
  }
}

class DeterministicTest : public DeviceTest {};

TEST_P(DeterministicTest, AReplyHasTheSameBitsColdCachedBatchedAndRecomputed) {
  for (const char* architecture : kFamilies) {
    SCOPED_TRACE(architecture);
    BatcherHarness harness(tiny_model({.architecture = architecture, .type = TensorType::Q8_0, .layers = 2}),
                           {{&device()}, &cpu()},
                           {.context = 192, .micro_batch = 32, .sequences = 5, .deterministic = true});
    // The last chunk is one token.
    const std::vector<Token> prompt = random_tokens(65);
    const std::vector<float> cold = harness.answer(prompt, 30)->logprobs();
    int cached = 0;
    Random random;
    for (int round = 0; round < 5; ++round) {
      for (int i = 0; i < round; ++i) {
        const std::vector<Token> shared(prompt.begin(), prompt.begin() + random.below(2) * random.below(65));
        harness.add(joined(shared, random_tokens(1 + random.below(20), 5 * round + i + 2)), 60);
        harness.batcher.step();
      }
      const auto reply = harness.answer(prompt, 30);
      EXPECT_TRUE(same_bits(reply->logprobs(), cold)) << round;
      cached += reply->end.get().cached_tokens;
    }
    EXPECT_GT(cached, 0);
    EXPECT_GT(harness.batcher.stats().preemptions, 0U);
  }
}

TRIVET_ON_EVERY_DEVICE(DeterministicTest);

}  // namespace
}  // namespace trivet::test
