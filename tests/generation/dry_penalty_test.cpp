#include "generation/sampling/dry_penalty.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "fixtures/evaluation.h"
#include "fixtures/toy_vocabulary.h"
#include "generation/sampling/sampler.h"

namespace trivet::test {
namespace {

class Dry : public testing::Test {
 protected:
  using Penalties = std::map<std::string, float>;

  /// Each byte of the text is a token.
  Penalties penalties_after(std::string_view text, const DrySettings& settings) const {
    std::vector<Token> tokens;
    for (const char c : text) tokens.push_back(tokenizer_.encode({&c, 1}, {.add_bos = false}).at(0));
    Penalties penalties;
    for (const auto [token, bias] : DryPenalty(settings, &tokenizer_).after(tokens))
      penalties[std::string(tokenizer_.piece(token))] = -bias;
    return penalties;
  }

  const Tokenizer tokenizer_{toy_byte_level("gpt-2")};
};

TEST_F(Dry, PenalizesWhatContinuesARepeat) {
  const DrySettings settings{.multiplier = 3, .base = 2};
  EXPECT_EQ(penalties_after("wxyz1 xyz2 z3 wxyz", settings), (Penalties{{"1", 12}, {"2", 6}}));
  EXPECT_EQ(penalties_after("wxyz1 wxyz", {.multiplier = 3, .base = 2, .window = 8}), (Penalties{{"1", 3}}));
  EXPECT_EQ(penalties_after("wxyz1 wxyz", {}), Penalties());
}

TEST_F(Dry, ABreakerEndsARepeatAndIsNotPenalized) {
  DrySettings settings{.multiplier = 1, .base = 2};
  EXPECT_EQ(penalties_after("vw:xyz1 vw:xyz", settings), (Penalties{{"1", 2}}));
  EXPECT_EQ(penalties_after("wxy:z1 wxy:z", settings), Penalties());
  EXPECT_EQ(penalties_after("wxyz: wxyz", settings), Penalties());
  settings.breakers = {"uvw"};
  EXPECT_EQ(penalties_after("wxyz1 uvwxyz", settings), (Penalties{{"1", 2}}));
}

TEST_F(Dry, AgreesWithItsDefinitionOnRandomTexts) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const std::vector<Token> tokens = random_tokens(50, seed, 2 + static_cast<int>(seed % 2));
    std::map<Token, float> expected;
    for (size_t next = 1; next < tokens.size(); ++next) {
      size_t length = 0;
      while (length < next && tokens[next - 1 - length] == tokens[tokens.size() - 1 - length]) ++length;
      if (length < 2) continue;
      expected[tokens[next]] = std::min(expected[tokens[next]], -std::exp2(static_cast<float>(length - 2)));
    }
    std::map<Token, float> found;
    for (const auto [token, bias] : DryPenalty({.multiplier = 1, .base = 2}, nullptr).after(tokens))
      found[token] = bias;
    ASSERT_EQ(found, expected) << seed;
  }
}

TEST_F(Dry, FindsTheSameBreakersInAHistoryThatGrows) {
  const DrySettings settings{
      .multiplier = 1, .allowed_length = 0, .window = -1, .breakers = {"aaaab", "bbbbb"}};
  DryPenalty growing(settings, &tokenizer_);
  std::vector<Token> history;
  for (const Token bit : random_tokens(300, 1, 2)) {
    history.push_back(tokenizer_.encode(bit == 0 ? "a" : "b", {.add_bos = false}).at(0));
    const auto same = [](TokenBias a, TokenBias b) { return a.token == b.token && a.bias == b.bias; };
    ASSERT_TRUE(
        std::ranges::equal(growing.after(history), DryPenalty(settings, &tokenizer_).after(history), same))
        << history.size();
  }
}

/// Comparing each position afresh would take 10^11 steps here.
TEST_F(Dry, AHugeRepeatGivesAFinitePenalty) {
  const std::vector<Token> same(500'000, 100);
  const std::vector<TokenBias> penalties =
      DryPenalty({.multiplier = 1, .window = -1}, &tokenizer_).after(same);
  ASSERT_EQ(penalties.size(), 1U);
  EXPECT_EQ(penalties[0].bias, -kMaxBias);
}

TEST_F(Dry, ASamplerRefusesWhatItCannotApply) {
  EXPECT_THAT([] { Sampler({.dry = {.breakers = std::vector<std::string>(65, "x")}}); }, fails_with("64"));
  EXPECT_THAT([&] { Sampler({.logit_bias = {{9999, 1}}}, 0, &tokenizer_); }, fails_with("token 9999"));
}

}  // namespace
}  // namespace trivet::test
