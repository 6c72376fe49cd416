// However tokens are batched, chunked or placed, they give the same logits.
#include <algorithm>
#include <cmath>
#include <limits>

#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"
#include "support/compare.h"
#include "support/devices.h"
#include "support/formats.h"

namespace trivet::test {
namespace {

class EngineTest : public DeviceTest {
 protected:
  const Model model_{tiny_model()};
  const std::vector<Token> tokens_ = random_tokens(75);
};

std::vector<float> on_the_cpu(const Model& model, std::span<const Token> tokens) {
  Engine engine(model, cpu(), cpu(), {});
  return logits_of(engine, tokens);
}

void ignore(const Prediction& /*prediction*/) {}

TEST_P(EngineTest, PrefillChunksAndDecodeAgree) {
  for (const char* architecture : {"llama", "qwen2", "qwen3"}) {
    const Model model(tiny_model({.architecture = architecture}));
    const std::vector<float> expected = on_the_cpu(model, tokens_);
    for (const int micro_batch : {512, 37, 1}) {
      Engine engine(model, device(), cpu(), {.micro_batch = micro_batch, .many_logits = true});
      EXPECT_LT(relative_error(logits_of(engine, tokens_), expected), kFloatError)
          << architecture << ", " << micro_batch;
    }
  }
}

TEST_P(EngineTest, PrefillDecodeAndPrefillAgainForEachFormat) {
  const std::span<const Token> prompt = std::span(tokens_).first(40);
  for (const TypeInfo& format : kOneFormatPerKernel) {
    SCOPED_TRACE(format.name);
    const Model model(
        tiny_model({.type = format.type, .layers = 1, .width = 256, .feed_forward_width = 256, .heads = 8}));
    Engine engine(model, device(), cpu(), {.many_logits = true});
    const std::vector<float> first = logits_of(engine, prompt);

    Sequence sequence = engine.start_sequence();
    engine.evaluate({&sequence, prompt.first(36)}, 1, ignore);
    std::vector<float> decoded;
    for (const Token& token : prompt.subspan(36))
      std::ranges::copy(logits_of(engine, sequence, {&token, 1}), std::back_inserter(decoded));
    // Rounding x to 8 bits errs by about 0.6% in each of five products, on each of the two paths.
    EXPECT_LT(relative_error(decoded, std::span(first).last(decoded.size())),
              format.block_weights == 1 ? kFloatError : 0.03);

    sequence.truncate(0);
    EXPECT_TRUE(same_bits(logits_of(engine, sequence, prompt), first));
  }
}

TEST_P(EngineTest, SequencesOfABatchDoNotSeeEachOther) {
  // Eleven sequences make a decode step with padding, and the prompts straddle steps and pages.
  constexpr int kSequences = 11;
  Engine engine(model_, device(), cpu(), {.context = 640, .micro_batch = 48, .sequences = 16});
  std::vector<std::vector<Token>> texts;
  std::vector<Sequence> sequences;
  for (int i = 0; i < kSequences; ++i) {
    texts.push_back(random_tokens(4 + 6 * i, i));
    sequences.push_back(engine.start_sequence());
  }
  std::vector<std::vector<float>> logits(kSequences);
  for (const int left : {3, 2, 1, 0}) {
    std::vector<trivet::TokenRun> runs;
    for (int i = 0; i < kSequences; ++i) {
      runs.push_back(
          {&sequences[i], std::span(texts[i]).first(texts[i].size() - left).subspan(sequences[i].size())});
    }
    engine.evaluate(runs, kAllLogits, [&](const Prediction& prediction) {
      EXPECT_EQ(prediction.position, sequences[prediction.run].size() - 1);
      std::ranges::copy(prediction.logits, std::back_inserter(logits[prediction.run]));
    });
  }
  for (int i = 0; i < kSequences; ++i) {
    const std::vector<float> alone = on_the_cpu(model_, texts[i]);
    EXPECT_LT(relative_error(logits[i], std::span(alone).last(size_t{4} * engine.vocabulary())), kFloatError)
        << i;
  }
}

TEST_P(EngineTest, ATruncatedSequenceGoesOnFromItsPrefix) {
  Engine engine(model_, device(), cpu(), {.many_logits = true});
  const int all_pages = engine.free_pages();
  std::vector<Token> edited = random_tokens(60, 2);
  std::copy_n(tokens_.begin(), 35, edited.begin());

  Sequence sequence = engine.start_sequence();
  engine.evaluate({&sequence, tokens_}, 1, ignore);
  sequence.keep_common_prefix(edited);
  ASSERT_EQ(sequence.size(), 35);
  EXPECT_EQ(engine.free_pages(), all_pages - 2);

  const std::vector<float> logits = logits_of(engine, sequence, std::span(edited).subspan(35));
  const std::vector<float> expected = on_the_cpu(model_, edited);
  EXPECT_LT(relative_error(logits, std::span(expected).last(logits.size())), kFloatError);
}

TEST_P(EngineTest, CandidatesAreTheLargestLogits) {
  Engine engine(model_, device(), cpu(), {});
  for (const size_t length : {1, 9}) {
    const std::span<const Token> prompt = std::span(tokens_).first(length);
    const std::vector<float> all = logits_of(engine, prompt);
    const std::span<const float> last = std::span(all).last(engine.vocabulary());
    std::vector<Candidate> top;
    Sequence sequence = engine.start_sequence();
    engine.evaluate({&sequence, prompt}, 5,
                    [&](const Prediction& p) { top.assign(p.candidates.begin(), p.candidates.end()); });
    ASSERT_EQ(top.size(), 5U);
    for (int rank = 0; const Candidate candidate : top) {
      EXPECT_EQ(candidate.logit, last[candidate.id]);
      EXPECT_EQ(std::ranges::count_if(last, [&](float logit) { return logit > candidate.logit; }), rank++);
    }
  }
}

TEST_P(EngineTest, LayersMayRunOnTheCpu) {
  for (const bool tied : {false, true}) {
    const Model model(tiny_model({.tied = tied}));
    const std::vector<float> expected = on_the_cpu(model, tokens_);
    for (const int gpu_layers : {0, 1, 2}) {
      FaultyDevice gpu(device());
      Engine engine(model, gpu, cpu(), {.micro_batch = 37, .gpu_layers = gpu_layers, .many_logits = true});
      EXPECT_EQ(engine.plan().stages.front().part.layers, 3 - gpu_layers);
      // Steps of 37, 37 and 1 tokens, so the last is a decode step.
      EXPECT_LT(relative_error(logits_of(engine, tokens_), expected), kFloatError)
          << tied << ", " << gpu_layers;
    }
  }
}

TEST_P(EngineTest, AQuantizedCacheIsSmallerAndClose) {
  Engine exact(model_, device(), cpu(), {.many_logits = true});
  Engine quantized(model_, device(), cpu(),
                   {.many_logits = true, .key_type = TensorType::Q8_0, .value_type = TensorType::Q8_0});
  EXPECT_LT(quantized.plan().stages[0].use.kv_cache, exact.plan().stages[0].use.kv_cache * 6 / 10);
  // Eight bits err by about 0.6%, in the keys and the values of three layers.
  const double error = relative_error(logits_of(quantized, tokens_), logits_of(exact, tokens_));
  EXPECT_GT(error, 0);
  EXPECT_LT(error, 0.03);
}

TEST_P(EngineTest, LogitsThatAreNotFiniteRaiseAnError) {
  for (const float bad : {std::nanf(""), std::numeric_limits<float>::infinity()}) {
    ModelFile file = tiny_model();
    std::vector<float> bias(301);
    bias[200] = bad;
    set_vector(file, "output.bias", bias);
    Engine engine(Model(file), device(), cpu(), {});
    Sequence sequence = engine.start_sequence();
    for (const int top_logits : {kAllLogits, 1, 40}) {
      for (const size_t length : {1, 9}) {
        EXPECT_THAT(
            [&] {
              engine.evaluate({&sequence, std::span(tokens_).first(length)}, top_logits, ignore);
            },
            fails_with("NaN or infinite", device().info().name));
        EXPECT_EQ(sequence.size(), 0);
      }
    }
  }
}

TRIVET_ON_EVERY_DEVICE(EngineTest);

TEST(Engine, RefusedTokensChangeNothing) {
  Engine engine(Model(tiny_model()), cpu(), cpu(), {.context = 64, .sequences = 2});
  Sequence first = engine.start_sequence();
  Sequence second = engine.start_sequence();
  logits_of(engine, first, random_tokens(60));

  EXPECT_THAT([&] { logits_of(engine, first, std::array{1, 301}); }, fails_with("token id 301", "0 to 300"));
  EXPECT_THAT([&] { logits_of(engine, first, std::array{-1}); }, fails_with("token id -1"));
  EXPECT_THAT([&] { logits_of(engine, first, random_tokens(5)); }, fails_with("65 tokens", "64", "-c"));
  EXPECT_THROW(logits_of(engine, second, random_tokens(33)), ContextFull);
  EXPECT_EQ(first.size(), 60);
  EXPECT_EQ(engine.free_pages(), 1);
  EXPECT_EQ(logits_of(engine, first, random_tokens(4)).size(), 4U * 301);
}

TEST(Engine, GoesOnAfterACallbackThrows) {
  Engine engine(Model(tiny_model()), cpu(), cpu(), {.micro_batch = 8});
  const std::vector<Token> tokens = random_tokens(40);
  const std::vector<float> expected = logits_of(engine, tokens);
  Sequence sequence = engine.start_sequence();
  EXPECT_THROW(engine.evaluate({&sequence, tokens, 20}, 1, [](const Prediction&) { throw Error("stop"); }),
               Error);
  EXPECT_TRUE(same_bits(logits_of(engine, sequence, tokens), expected));
}

}  // namespace
}  // namespace trivet::test
