// One job at a time, as the command line and the C API run them.
#include "generation/generate.h"

#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"

namespace trivet::test {
namespace {

class Generation : public testing::Test {
 protected:
  JobEnd answer(Batcher& batcher, const std::vector<Token>& prompt, int max_tokens,
                const std::function<bool()>& is_cancelled = {}) {
    reply_.clear();
    return generate(
        batcher, {.prompt = prompt, .max_tokens = max_tokens, .sampling = sampling_},
        [&](const JobOutput& output) { reply_.push_back(output.choice.value().token); }, is_cancelled);
  }

  std::vector<Token> fresh_reply(const std::vector<Token>& prompt) {
    Batcher batcher(engine_);
    answer(batcher, prompt, 12);
    return reply_;
  }

  FaultyDevice gpu_{cpu()};
  Engine engine_{Model(tiny_model()), gpu_, cpu(), {.context = 100, .micro_batch = 16}};
  const std::vector<Token> prompt_ = random_tokens(40);
  SamplerSettings sampling_{.temperature = 0};
  std::vector<Token> reply_;
};

TEST_F(Generation, ASeedDecidesTheReply) {
  sampling_ = {.seed = 1};
  const std::vector<Token> first = fresh_reply(prompt_);
  EXPECT_EQ(first.size(), 12U);
  EXPECT_EQ(fresh_reply(prompt_), first);
  sampling_ = {.seed = 2};
  EXPECT_NE(fresh_reply(prompt_), first);
}

TEST_F(Generation, ASecondTurnEvaluatesOnlyItsNewTokens) {
  std::vector<Token> chat = prompt_;
  std::vector<Token> second_reply;
  {
    Batcher batcher(engine_);
    answer(batcher, chat, 12);
    chat.insert(chat.end(), reply_.begin(), reply_.end());
    chat.insert(chat.end(), {7, 8, 9});

    const int before = gpu_.tally.embedded_tokens;
    const JobEnd end = answer(batcher, chat, 12);
    // The first reply's last token was never evaluated, and neither is the second's.
    EXPECT_EQ(gpu_.tally.embedded_tokens - before, 1 + 3 + 11);
    EXPECT_EQ(end.cached_tokens, 51);
    EXPECT_EQ(end.generated_tokens, 12);
    EXPECT_GT(end.prompt_seconds * end.decode_seconds, 0);
    second_reply = reply_;
    EXPECT_EQ(answer(batcher, chat, 1).prompt_tokens, 1);
  }
  EXPECT_EQ(second_reply, fresh_reply(chat));
}

TEST_F(Generation, RecurrentStateGoesOnFromTheEndOfTheLastPrompt) {
  Engine engine(Model(tiny_model({.architecture = "qwen35"})), cpu(), cpu(), {});
  Batcher batcher(engine);
  std::vector<Token> prompt = random_tokens(100);
  EXPECT_EQ(answer(batcher, prompt, 20).cached_tokens, 0);
  prompt.resize(97);  // The template drops the opening of the reply, and its reasoning.
  prompt.resize(150, 7);
  EXPECT_EQ(answer(batcher, prompt, 20).cached_tokens, 100 - kRewindTokens);
}

TEST_F(Generation, SaysWhyItStopped) {
  Batcher batcher(engine_);
  EXPECT_EQ(answer(batcher, prompt_, 0).stop, StopReason::TokenLimit);
  EXPECT_EQ(reply_.size(), 0U);
  EXPECT_EQ(answer(batcher, prompt_, -1).stop, StopReason::ContextFull);
  EXPECT_EQ(reply_.size(), 61U);
  for (const size_t size : {1, 5}) {
    EXPECT_EQ(answer(batcher, prompt_, -1, [&] { return reply_.size() == size; }).stop,
              StopReason::Cancelled);
    EXPECT_EQ(reply_.size(), size);
  }
}

TEST_F(Generation, ByDefaultNoTextPassesTheTrainedLength) {
  Engine engine(Model(tiny_model({.context = 48})), cpu(), cpu(), {.sequences = 4});
  Batcher batcher(engine);
  EXPECT_EQ(answer(batcher, prompt_, 100).stop, StopReason::ContextFull);
  EXPECT_EQ(reply_.size(), 8U);
  EXPECT_THROW(answer(batcher, random_tokens(49), 1), ContextFull);
}

TEST_F(Generation, APromptCanBeCancelledBetweenSteps) {
  Batcher batcher(engine_);
  const JobEnd end = answer(batcher, prompt_, -1, [&] { return gpu_.tally.embedded_tokens > 0; });
  EXPECT_EQ(end.stop, StopReason::Cancelled);
  EXPECT_EQ(end.prompt_tokens, 16);
  EXPECT_EQ(answer(batcher, prompt_, 1).cached_tokens, 16);
}

TEST_F(Generation, RefusesAPromptThatIsEmptyOrTooLong) {
  Batcher batcher(engine_);
  EXPECT_THAT([&] { answer(batcher, {}, 1); }, fails_with("empty"));
  EXPECT_THAT([&] { answer(batcher, random_tokens(101), 1); }, fails_with("101 tokens", "holds 100", "-c"));
}

TEST_F(Generation, ThrowsWhatItsCallbackThrewAndWorksAfterwards) {
  Batcher batcher(engine_);
  EXPECT_THROW(generate(batcher, {.prompt = prompt_}, [](const JobOutput&) { throw std::bad_alloc(); }),
               std::bad_alloc);
  EXPECT_EQ(answer(batcher, prompt_, 3).generated_tokens, 3);
}

}  // namespace
}  // namespace trivet::test
