#include "generation/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "fixtures/evaluation.h"
#include "self_check/harness/random.h"

namespace trivet::test {
namespace {

const SamplerSettings kUnfiltered{.top_k = 0, .top_p = 1, .min_p = 0, .temperature = 1};

/// Draws from the probabilities 0.1, 0.4, 0.2 and 0.3.
void expect_shares(const SamplerSettings& settings, std::vector<double> weights) {
  constexpr int kDraws = 20000;
  const std::array logits{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
  Sampler sampler(settings);
  std::array<int, 4> counts{};
  for (int i = 0; i < kDraws; ++i) ++counts.at(sampler.sample({.logits = logits}, {}));
  for (size_t id = 0; id < counts.size(); ++id) {
    const double share = weights[id] / (weights[0] + weights[1] + weights[2] + weights[3]);
    EXPECT_NEAR(counts[id], kDraws * share, 4 * std::sqrt(kDraws * share * (1 - share))) << "token " << id;
  }
}

TEST(Sampler, DrawsFromWhatEachFilterKeeps) {
  expect_shares(kUnfiltered, {1, 4, 2, 3});
  expect_shares({.top_k = 3, .top_p = 1, .min_p = 0, .temperature = 1}, {0, 4, 2, 3});
  expect_shares({.top_k = 0, .top_p = 0.65F, .min_p = 0, .temperature = 1}, {0, 4, 0, 3});
  expect_shares({.top_k = 0, .top_p = 1, .min_p = 0.45F, .temperature = 1}, {0, 4, 2, 3});
  expect_shares({.top_k = 0, .top_p = 1, .min_p = 0, .temperature = 0.5F}, {1, 16, 4, 9});
  expect_shares({.temperature = 0}, {0, 1, 0, 0});
  expect_shares({.top_p = 0}, {0, 1, 0, 0});
}

TEST(Sampler, FiltersComeInOrder) {
  // After top-k, the two best hold 7/9, which is enough. Before it, they hold 0.7.
  expect_shares({.top_k = 3, .top_p = 0.75F, .min_p = 0, .temperature = 1}, {0, 4, 0, 3});
  // Top-p counts what min-p then drops.
  expect_shares({.top_k = 0, .top_p = 0.75F, .min_p = 0.45F, .temperature = 1}, {0, 4, 2, 3});
  // The temperature comes last: at 0.5, the two best would hold 25/30.
  expect_shares({.top_k = 0, .top_p = 0.75F, .min_p = 0, .temperature = 0.5F}, {0, 16, 4, 9});
}

TEST(Sampler, LogitBiasesAddUpAndComeFirst) {
  constexpr float kBan = -std::numeric_limits<float>::infinity();
  SamplerSettings settings = kUnfiltered;
  settings.logit_bias = {{0, std::log(2.F)}, {1, kBan}, {0, std::log(4.F)}};
  expect_shares(settings, {8, 0, 2, 3});
  settings.top_k = 2;
  expect_shares(settings, {8, 0, 0, 3});
  settings.logit_bias = {{2, -kBan}};
  expect_shares(settings, {0, 0, 1, 0});
  settings.logit_bias = {{0, kBan}};
  const std::array<float, 1> only{};
  EXPECT_THAT([&] { Sampler(settings).sample({.logits = only}, {}); }, fails_with("bans every token"));
}

TEST(Sampler, XtcKeepsTheLeastLikelyOfTheTopChoices) {
  SamplerSettings settings = kUnfiltered;
  settings.xtc_probability = 1;
  settings.xtc_threshold = 0.15F;
  expect_shares(settings, {1, 0, 2, 0});
  settings.xtc_probability = 0.5F;
  expect_shares(settings, {0.1 + 1.0 / 3, 0.4, 0.2 + 2.0 / 3, 0.3});
  settings.xtc_probability = 1;
  settings.xtc_threshold = 0.35F;
  expect_shares(settings, {1, 4, 2, 3});
  // It comes after top-k, where 0.3 has become 3/7, and before the temperature.
  settings.top_k = 2;
  settings.temperature = 0;
  expect_shares(settings, {0, 0, 0, 1});
}

TEST(Sampler, BiasDryAndXtcGiveTheSameTokensFromAShortlist) {
  std::vector<float> logits;
  std::vector<Candidate> best;
  for (Token id = 0; id < 40; ++id) logits.push_back(-0.2F * static_cast<float>(id));
  for (Token id = 0; id < 6; ++id) best.push_back({id, logits[id]});
  for (const float bias : {-std::numeric_limits<float>::infinity(), -0.3F, 8.F}) {
    const SamplerSettings settings{.top_k = 4,
                                   .logit_bias = {{bias > 0 ? 39 : 1, bias}},
                                   .dry = {.multiplier = 1, .allowed_length = 3},
                                   .xtc_probability = 0.3F};
    Sampler all(settings);
    Sampler few(settings);
    int shortcuts = 0;
    for (std::vector<Token> reply; reply.size() < 200;) {
      const std::optional<Token> token = few.sample_among(best, best.back(), reply);
      shortcuts += token ? 1 : 0;
      const Token expected = all.sample({.logits = logits}, reply);
      ASSERT_EQ(token ? *token : few.sample({.logits = logits}, reply), expected);
      reply.push_back(expected);
    }
    EXPECT_EQ(shortcuts > 0, bias < 0);
    EXPECT_LT(shortcuts, 200);
  }
}

TEST(Sampler, PenaltiesLowerRecentTokens) {
  const auto best = [](SamplerSettings settings, std::vector<float> logits) {
    settings.temperature = 0;
    return Sampler(settings).sample({.logits = logits}, std::array{0, 0, 0, 1});
  };
  EXPECT_EQ(best({.repeat_penalty = 1.9F}, {4, 0, 2}), 0);
  EXPECT_EQ(best({.repeat_penalty = 2.1F}, {4, 0, 2}), 2);
  EXPECT_EQ(best({.repeat_penalty = 2.1F}, {-1, -9, -2}), 2);
  EXPECT_EQ(best({.presence_penalty = 1.9F}, {4, 0, 2}), 0);
  EXPECT_EQ(best({.presence_penalty = 2.1F}, {4, 0, 2}), 2);
  EXPECT_EQ(best({.frequency_penalty = 0.6F}, {4, 0, 2}), 0);
  EXPECT_EQ(best({.frequency_penalty = 0.7F}, {4, 0, 2}), 2);
  EXPECT_EQ(best({.penalty_window = 1, .presence_penalty = 9}, {4, 5, 2}), 0);
}

TEST(Sampler, TheCandidatesThatItAsksForGiveTheSameTokensAsAllLogits) {
  Random random;
  for (const SamplerSettings& settings :
       {SamplerSettings{}, SamplerSettings{.repeat_penalty = 3, .top_p = 1, .min_p = 0},
        SamplerSettings{.presence_penalty = 9, .temperature = 0}}) {
    Sampler few(settings);
    Sampler all(settings);
    ASSERT_NE(few.top_logits_needed(), kAllLogits);
    for (int round = 0; round < 100; ++round) {
      const std::vector<float> logits = random.normals(500);
      std::vector<Candidate> top;
      for (Token id = 0; const float logit : logits) top.push_back({id++, logit});
      std::ranges::stable_sort(top, std::greater(), &Candidate::logit);
      // The worst case: the penalties fall on the very best.
      std::vector<Token> history;
      for (int i = 0; i < 64; ++i) history.push_back(top[i].id);
      top.resize(few.top_logits_needed());
      ASSERT_EQ(few.sample({.candidates = top}, history), all.sample({.logits = logits}, history));
    }
  }
}

TEST(Sampler, AsksForAllLogitsOnlyWhenItMust) {
  EXPECT_EQ(Sampler({}).top_logits_needed(), 40);
  EXPECT_EQ(Sampler({.top_k = 0, .temperature = 0}).top_logits_needed(), 1);
  EXPECT_EQ(Sampler({.top_k = 0}).top_logits_needed(), kAllLogits);
  EXPECT_EQ(Sampler({.top_k = 129}).top_logits_needed(), kAllLogits);
  EXPECT_EQ(Sampler({.presence_penalty = -1}).top_logits_needed(), kAllLogits);
  EXPECT_EQ(Sampler({.penalty_window = -1, .repeat_penalty = 2}).top_logits_needed(), kAllLogits);
}

TEST(Sampler, TakesAModelsValidRecommendations) {
  Metadata metadata;
  metadata.set("general.sampling.top_k", int64_t{20});
  metadata.set("general.sampling.temp", 0.5);
  metadata.set("general.sampling.top_p", 7.0);
  const SamplerSettings settings = SamplerSettings::recommended_by(metadata);
  EXPECT_EQ(settings.top_k, 20);
  EXPECT_EQ(settings.temperature, 0.5F);
  EXPECT_EQ(settings.top_p, 0.95F);
}

TEST(Sampler, OpenAisPenaltiesCountTheWholeReplyAndNotThePrompt) {
  const std::array logits{3.0F, 2.5F, 1.0F};
  Sampler sampler({.penalty_window = 1, .presence_penalty = 5, .temperature = 0, .penalizes_reply = true}, 2);
  EXPECT_EQ(sampler.sample({.logits = logits}, std::array{0, 0}), 0);
  EXPECT_EQ(sampler.sample({.logits = logits}, std::array{0, 0, 0, 1}), 2);
}

TEST(Sampler, AShortlistGivesWhatAllLogitsWouldOrNothing) {
  const SamplerSettings settings{
      .presence_penalty = 2, .top_k = 3, .temperature = 3, .penalizes_reply = true};
  std::vector<float> logits;
  std::vector<Candidate> best;
  for (Token id = 0; id < 40; ++id) logits.push_back(-0.1F * static_cast<float>(id));
  for (Token id = 0; id < 10; ++id) best.push_back({id, logits[id]});
  Sampler all(settings);
  Sampler few(settings);
  int refusals = 0;
  for (std::vector<Token> reply; reply.size() < 30;) {
    const std::optional<Token> token = few.sample_among(best, best.back(), reply);
    refusals += token ? 0 : 1;
    const Token expected = all.sample({.logits = logits}, reply);
    ASSERT_EQ(token ? *token : few.sample({.logits = logits}, reply), expected);
    reply.push_back(expected);
  }
  EXPECT_THAT(refusals, testing::AllOf(testing::Gt(0), testing::Lt(30)));
}

}  // namespace
}  // namespace trivet::test
