#include "generation/generator.h"

#include "engine/evaluation.h"
#include "engine/faulty_device.h"
#include "engine/tiny_model.h"

namespace trivet::test {
namespace {

class Generation : public testing::Test {
 protected:
  GenerationReport generate(Generator& generator, std::span<const Token> prompt, int max_tokens,
                            std::function<bool()> is_cancelled = {}) {
    reply_.clear();
    const auto on_token = [&](Token token) {
      reply_.push_back(token);
      return true;
    };
    return generator.generate({prompt, max_tokens, on_token, std::move(is_cancelled)});
  }

  std::vector<Token> fresh_reply(std::span<const Token> prompt, const SamplerSettings& settings) {
    Generator generator(engine_, settings);
    generate(generator, prompt, 12);
    return reply_;
  }

  FaultyDevice gpu_{cpu()};
  Engine engine_{Model(tiny_model()), gpu_, cpu(), {.context = 100, .micro_batch = 16}};
  const std::vector<Token> prompt_ = random_tokens(40);
  std::vector<Token> reply_;
};

TEST_F(Generation, ASeedDecidesTheReply) {
  const std::vector<Token> first = fresh_reply(prompt_, {.seed = 1});
  EXPECT_EQ(first.size(), 12U);
  EXPECT_EQ(fresh_reply(prompt_, {.seed = 1}), first);
  EXPECT_NE(fresh_reply(prompt_, {.seed = 2}), first);
}

TEST_F(Generation, ASecondTurnEvaluatesOnlyItsNewTokens) {
  std::vector<Token> chat = prompt_;
  std::vector<Token> second_reply;
  {
    Generator generator(engine_, {.temperature = 0});
    generate(generator, chat, 12);
    chat.insert(chat.end(), reply_.begin(), reply_.end());
    chat.insert(chat.end(), {7, 8, 9});

    const int before = gpu_.tally.embedded_tokens;
    const GenerationReport report = generate(generator, chat, 12);
    // The first reply's last token was never evaluated, and neither is the second's.
    EXPECT_EQ(gpu_.tally.embedded_tokens - before, 1 + 3 + 11);
    EXPECT_EQ(report.reused_tokens, 51);
    second_reply = reply_;
    EXPECT_EQ(generate(generator, chat, 1).prompt_tokens, 1);
  }
  EXPECT_EQ(second_reply, fresh_reply(chat, {.temperature = 0}));
}

TEST_F(Generation, SaysWhyItStopped) {
  Generator generator(engine_, {});
  EXPECT_EQ(generate(generator, prompt_, 0).stop, StopReason::TokenLimit);
  EXPECT_EQ(reply_.size(), 0U);
  EXPECT_EQ(generate(generator, prompt_, -1).stop, StopReason::ContextFull);
  EXPECT_EQ(reply_.size(), 61U);
  EXPECT_EQ(generate(generator, prompt_, -1, [&] { return reply_.size() == 5; }).stop, StopReason::Cancelled);
  EXPECT_EQ(reply_.size(), 5U);
  EXPECT_EQ(generator.generate({.prompt = prompt_, .on_token = [](Token) { return false; }}).stop,
            StopReason::EndOfReply);
}

TEST_F(Generation, APromptCanBeCancelledBetweenSteps) {
  Generator generator(engine_, {});
  const GenerationReport report =
      generate(generator, prompt_, -1, [&] { return gpu_.tally.embedded_tokens > 0; });
  EXPECT_EQ(report.stop, StopReason::Cancelled);
  EXPECT_EQ(report.prompt_tokens, 16);
  EXPECT_EQ(generate(generator, prompt_, 1).reused_tokens, 16);
}

TEST_F(Generation, RefusesAPromptThatIsEmptyOrTooLong) {
  Generator generator(engine_, {});
  EXPECT_THAT([&] { generate(generator, {}, 1); }, fails_with("empty"));
  EXPECT_THAT([&] { generate(generator, random_tokens(101), 1); },
              fails_with("101 tokens", "holds 100", "-c"));
}

}  // namespace
}  // namespace trivet::test
