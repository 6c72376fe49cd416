// Recurrent state and sliding windows: snapshots, forks, and how far a sequence can go back.
#include "fixtures/test_cards.h"
#include "fixtures/tiny_model.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class StateTest : public DeviceTest {
 protected:
  std::span<const Token> part(size_t first, size_t end) const {
    return std::span(tokens_).subspan(first, end - first);
  }

  const std::vector<Token> tokens_ = random_tokens(200);
  const EngineOptions options_{.context = 512, .micro_batch = 20, .sequences = 3, .many_logits = true};
};

TEST_P(StateTest, ASequenceReturnsToItsSnapshotAndGoesOnAsBefore) {
  for (const char* architecture : {"qwen35", "gpt-oss"}) {
    SCOPED_TRACE(architecture);
    Engine engine(Model(tiny_model({.architecture = architecture})), device(), cpu(), options_);
    Sequence sequence = engine.start_sequence();
    const std::vector<float> start = logits_of(engine, sequence, part(0, 45));
    sequence.save();
    const std::vector<float> rest = logits_of(engine, sequence, part(45, 200));

    sequence.truncate(70);
    ASSERT_EQ(sequence.size(), 45);
    EXPECT_TRUE(same_bits(logits_of(engine, sequence, part(45, 200)), rest));
    sequence.truncate(44);
    if (!engine.plan().has_state()) {
      ASSERT_EQ(sequence.size(), 44) << "a window's snapshot also serves for a few tokens less";
      sequence.truncate(0);
    }
    ASSERT_EQ(sequence.size(), 0);
    EXPECT_TRUE(same_bits(logits_of(engine, sequence, part(0, 45)), start));
  }
}

TEST_P(StateTest, AForkAndItsParentDoNotSeeEachOther) {
  for (const char* architecture : {"llama", "qwen35", "gpt-oss"}) {
    SCOPED_TRACE(architecture);
    Engine engine(Model(tiny_model({.architecture = architecture})), device(), cpu(), options_);
    const auto unforked = [&](std::span<const Token> rest) {
      Sequence sequence = engine.start_sequence();
      logits_of(engine, sequence, part(0, 45));
      return logits_of(engine, sequence, rest);
    };
    const int all_pages = engine.free_pages();
    {
      Sequence parent = engine.start_sequence();
      logits_of(engine, parent, part(0, 45));
      parent.save();
      Sequence fork = parent.fork(45);
      EXPECT_EQ(engine.free_pages(), all_pages - 2);
      EXPECT_TRUE(same_bits(logits_of(engine, fork, part(100, 140)), unforked(part(100, 140))));
      EXPECT_TRUE(same_bits(logits_of(engine, parent, part(45, 85)), unforked(part(45, 85))));
    }
    EXPECT_EQ(engine.free_pages(), all_pages);
  }
}

TEST_P(StateTest, SequencesOfADecodeBatchKeepTheirOwnSlots) {
  for (const char* architecture : {"qwen35", "gpt-oss"}) {
    EngineOptions padded = options_;
    padded.deterministic = true;
    Engine engine(Model(tiny_model({.architecture = architecture})), device(), cpu(), padded);
    Sequence first = engine.start_sequence();
    Sequence second = engine.start_sequence();
    logits_of(engine, second, part(100, 190));
    logits_of(engine, first, part(0, 30));
    std::array<std::vector<float>, 2> together;
    engine.evaluate(
        std::array<trivet::TokenRun, 2>{{{&first, part(30, 31)}, {&second, part(190, 191)}}}, kAllLogits,
        [&](const Prediction& p) { together.at(p.run).assign(p.logits.begin(), p.logits.end()); });
    for (const auto& [run, text] : {std::pair{0, part(0, 31)}, {1, part(100, 191)}}) {
      const std::vector<float> alone = logits_of(engine, text);
      EXPECT_LT(relative_error(together.at(run), std::span(alone).last(engine.vocabulary())), kFloatError)
          << architecture;
    }
  }
}

TEST_P(StateTest, ExpertsThatAreReadInHostMemoryGiveTheSameBits) {
  const Model model(tiny_model({.architecture = "gpt-oss"}));
  FaultyDevice gpu(device());
  EngineOptions options = options_;
  options.deterministic = true;
  Engine resident(model, gpu, cpu(), options);
  options.host_expert_layers = 2;
  Engine on_host(model, gpu, cpu(), options);
  const MemoryUse& use = on_host.plan().stages.at(0).use;
  EXPECT_EQ(use.host_experts, 2 * 3 * 4 * 64 * 96 * sizeof(float));
  EXPECT_EQ(use.weights + use.host_experts, resident.plan().stages[0].use.weights);
  EXPECT_TRUE(same_bits(logits_of(on_host, part(0, 41)), logits_of(resident, part(0, 41))));
}

TRIVET_ON_EVERY_DEVICE(StateTest);

TEST(State, AWindowCacheDoesNotGrowWithTheContextAndRewindsByAStep) {
  const Model model(tiny_model({.architecture = "gpt-oss"}));
  Engine engine(model, cpu(), cpu(), {.context = 256, .micro_batch = 40});
  EXPECT_EQ(Engine(model, cpu(), cpu(), {.context = 8192, .micro_batch = 40}).plan().sum(&MemoryUse::windows),
            engine.plan().sum(&MemoryUse::windows));

  const std::vector<Token> tokens = random_tokens(200);
  Sequence sequence = engine.start_sequence();
  const std::vector<float> expected = logits_of(engine, sequence, tokens);
  sequence.truncate(160);
  ASSERT_EQ(sequence.size(), 160);
  const std::vector<float> again = logits_of(engine, sequence, std::span(tokens).subspan(160));
  EXPECT_TRUE(same_bits(again, std::vector(expected.end() - std::ssize(again), expected.end())));
}

TEST(State, AForkDoesNotOverwriteItsParentsSummaryOfABlockThatBothFinish) {
  const Model model(tiny_model({.architecture = "deepseek4", .layers = 2, .kv_heads = 1}));
  const std::vector<Token> tokens = random_tokens(150);
  const auto parents_end = [&](bool is_forked) {
    Engine engine(model, cpu(), cpu(), {.context = 512, .sequences = 2});
    Sequence parent = engine.start_sequence();
    logits_of(engine, parent, std::span(tokens).first(70));
    parent.save();
    Sequence fork = parent.fork(is_forked ? 70 : 0);
    logits_of(engine, parent, std::span(tokens).subspan(70, 70));
    logits_of(engine, fork, random_tokens(70, 2));
    return logits_of(engine, parent, std::span(tokens).subspan(140));
  };
  EXPECT_TRUE(same_bits(parents_end(true), parents_end(false)));
}

TEST(State, OneSequenceTooManyIsRefused) {
  Engine engine(Model(tiny_model({.architecture = "qwen35"})), cpu(), cpu(), {});
  Sequence first = engine.start_sequence();
  logits_of(engine, first, random_tokens(3));
  EXPECT_THAT([&] { logits_of(engine, random_tokens(3)); }, fails_with("1 sequences", "-np"));
}

TEST(State, ARowSplitPutsItBackBeforeItDoesAStepAgain) {
  const Model model(tiny_model({.architecture = "qwen35"}));
  const auto logits = [&](const LinkFault& fault) {
    TestCards cards(2, {});
    cards[1].faults.to_host = fault;
    Engine engine(model, cards.hardware(), {.micro_batch = 1, .split = SplitMode::Row});
    std::vector<float> result = logits_of(engine, random_tokens(60));
    EXPECT_EQ(cards[1].faults.to_host.hits > 3, fault.kind != LinkFault::Kind::None);
    return result;
  };
  EXPECT_TRUE(same_bits(logits({LinkFault::Kind::DroppedTail, 41}), logits({})));
}

TEST(State, FittingMovesExpertsBeforeLayers) {
  const Model model(tiny_model({.architecture = "gpt-oss", .layers = 8, .feed_forward_width = 1024}));
  const EngineOptions options{.micro_batch = 16};
  FaultyDevice large(cpu());
  const MemoryUse whole = Engine(model, large, cpu(), options).plan().stages.at(0).use;
  FaultyDevice small(cpu(), {.memory = whole.total() - whole.weights / 6});
  const Engine engine(model, small, cpu(), options);
  EXPECT_EQ(engine.plan().head().part.layers, 8);
  EXPECT_THAT(engine.plan().notes, testing::ElementsAre(testing::HasSubstr(
                                       "the experts of 6 of 8 layers stay in host memory, with a cache")));

  // The loader's two buffers can be pinned, but not the 21 MiB of experts.
  FaultyDevice cannot_pin(
      cpu(),
      {.memory = whole.total() - whole.weights * 3 / 4, .max_allocation = 8 * kMiB, .max_pinned = 17 * kMiB});
  EXPECT_EQ(Engine(model, cannot_pin, cpu(), options).plan().head().part.layers, 8);
  // With --deterministic the device would read them in place, which pageable memory rules out.
  EXPECT_THAT(Engine(model, cannot_pin, cpu(), {.micro_batch = 16, .deterministic = true}).plan().notes,
              testing::Contains(testing::HasSubstr("available, so 7 of 8 layers run on the CPU")));
}

}  // namespace
}  // namespace trivet::test
