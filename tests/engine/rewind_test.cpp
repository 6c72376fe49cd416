// Going back a few tokens stays on the device. Each test counts the bytes that a card copies to the host.
#include "fixtures/batcher_harness.h"
#include "fixtures/test_cards.h"
#include "generation/speculation/model_drafter.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

class Rewind : public testing::TestWithParam<const char*> {
 protected:
  static ModelFile file() { return tiny_model({.architecture = GetParam(), .layers = 2, .kv_heads = 1}); }

  std::span<const Token> part(size_t first, size_t count) const {
    return std::span(tokens_).subspan(first, count);
  }

  /// Asks for no prediction, so that no logits are copied.
  static void evaluate(Engine& engine, Sequence& sequence, std::span<const Token> tokens) {
    engine.evaluate({&sequence, tokens, 0}, 1, [](const Prediction&) {});
  }

  FaultyDevice gpu_{cpu()};
  const std::vector<Token> tokens_ = random_tokens(200);
  const EngineOptions options_{.context = 512, .micro_batch = 16, .max_draft_tokens = kRewindTokens};
};

TEST_P(Rewind, TruncatingToASavedPointAndForkingThereCopyNothingToTheHost) {
  Engine engine(Model(file()), gpu_, cpu(), options_);
  const int allocations = gpu_.tally.allocations;
  Sequence sequence = engine.start_sequence();
  evaluate(engine, sequence, part(0, 100));
  for (int size = 100; size < 140; ++size) {
    ASSERT_TRUE(sequence.save());
    evaluate(engine, sequence, random_tokens(1 + size % kRewindTokens, size));
    sequence.truncate(size);
    ASSERT_EQ(sequence.size(), size);
    ASSERT_EQ(sequence.fork(size).size(), size);
    evaluate(engine, sequence, part(size, 1));
  }
  EXPECT_EQ(gpu_.tally.downloaded_bytes, 0U);
  EXPECT_EQ(gpu_.tally.allocations, allocations);

  const std::vector<float> logits = logits_of(engine, sequence, part(140, 1));
  sequence.truncate(0);
  const std::vector<float> fresh = logits_of(engine, sequence, part(0, 141));
  EXPECT_LT(relative_error(logits, std::span(fresh).last(logits.size())), kFloatError);
}

TEST_P(Rewind, RejectedDraftsCopyOnlyTheirTopLogits) {
  EngineOptions options = options_;
  options.caches_prompts = false;
  Engine engine(Model(file()), gpu_, cpu(), options);
  Sequence sequence = engine.start_sequence();
  evaluate(engine, sequence, part(0, 100));
  constexpr int kDrafts = 8;
  const bool takes_snapshots = GetParam() == std::string_view("deepseek4");
  for (int accepted = 0; accepted < kDrafts; ++accepted) {
    const int start = sequence.size();
    const TokenRun run{&sequence, part(start, 1 + kRewindTokens), 1 + kRewindTokens};
    ASSERT_TRUE(engine.prepare_to_verify(sequence, run.predictions));
    engine.verify_drafts(
        {&run, 1}, 1, [&](const Prediction& prediction) { return prediction.position < start + accepted; });
    ASSERT_EQ(sequence.size(), takes_snapshots ? start : start + accepted + 1);
    evaluate(engine, sequence, part(sequence.size(), start + accepted + 2 - sequence.size()));
  }
  EXPECT_EQ(gpu_.tally.downloaded_bytes, sizeof(Candidate) * kDrafts * (1 + kRewindTokens));
  EXPECT_EQ(gpu_.tally.copied_on_device_bytes > 0, takes_snapshots);
}

TEST_P(Rewind, ADraftModelGoesBackOnItsDevice) {
  EngineOptions options = options_;
  options.caches_prompts = false;
  options.is_draft_model = true;
  ModelDrafter drafter(std::make_unique<Engine>(Model(file()), gpu_, cpu(), options), 0);
  const auto downloaded_for = [&](int size) {
    const uint64_t before = gpu_.tally.downloaded_bytes;
    const int embedded = gpu_.tally.embedded_tokens;
    EXPECT_EQ(std::ssize(drafter.continue_text(part(0, size), kRewindTokens)), kRewindTokens);
    EXPECT_LE(gpu_.tally.embedded_tokens - embedded, (size == 100 ? size : 3) + kRewindTokens);
    return gpu_.tally.downloaded_bytes - before;
  };
  for (int size = 100; size < 140; size += 3)
    EXPECT_EQ(downloaded_for(size), sizeof(Candidate) * 10 * kRewindTokens);
}

TEST_P(Rewind, AChatThatDropsTheOpeningOfEachReplyCopiesOnlyTopLogits) {
  BatcherHarness harness(file(), {{&gpu_}, &cpu()}, options_);
  constexpr int kTurns = 5;
  constexpr int kReplyTokens = 40;
  std::vector<Token> prompt = random_tokens(60);
  for (int turn = 0; turn < kTurns; ++turn) {
    const int kept = static_cast<int>(prompt.size()) - kRewindTokens;
    prompt.resize(kept);
    prompt = joined(prompt, random_tokens(50, 2 + turn));
    const auto reply = harness.answer(prompt, kReplyTokens, [](Job& job) { job.top_logprobs.reset(); });
    EXPECT_GE(reply->end.get().cached_tokens, turn == 0 ? 0 : kept);
    harness.batcher.keep_latest_prefix_only();  // As `trivet run` does.
  }
  EXPECT_EQ(gpu_.tally.downloaded_bytes, sizeof(Candidate) * kTurns * kReplyTokens);
}

TEST_P(Rewind, TheLatestTurnStaysOnTheDeviceWhileOlderSnapshotsMoveToTheHost) {
  Engine engine(Model(file()), gpu_, cpu(), {.context = 4096, .micro_batch = 16});
  std::vector<Sequence> older;
  for (int i = 0; i < 12; ++i) {
    Sequence sequence = engine.start_sequence();
    evaluate(engine, sequence, part(i, 100));
    ASSERT_TRUE(sequence.save());
    evaluate(engine, sequence, part(0, kRewindTokens));

    const Tally before = gpu_.tally;
    sequence.truncate(100);
    ASSERT_EQ(sequence.size(), 100);
    evaluate(engine, sequence, {});
    EXPECT_EQ(gpu_.tally.downloaded_bytes, before.downloaded_bytes);
    EXPECT_EQ(gpu_.tally.uploaded_bytes, before.uploaded_bytes);
    sequence.suspend();
    older.push_back(std::move(sequence));
  }
  EXPECT_GT(gpu_.tally.downloaded_bytes, 0U);

  const auto logits_after = [&](Sequence sequence) {
    evaluate(engine, sequence, part(sequence.size(), 100 - sequence.size()));
    return logits_of(engine, sequence, part(100, 5));
  };
  ASSERT_EQ(older.front().reach(100), 100);
  const std::vector<float> restored = logits_after(older.front().fork(100));
  EXPECT_TRUE(same_bits(restored, logits_after(engine.start_sequence())));
}

TEST_P(Rewind, PlainDecodeCopiesNothingWithinTheDevice) {
  Engine engine(Model(file()), gpu_, cpu(), options_);
  Sequence sequence = engine.start_sequence();
  for (int position = 0; position < 150; ++position)
    engine.evaluate({&sequence, part(position, 1)}, 1, [](const Prediction&) {});
  EXPECT_EQ(gpu_.tally.copied_on_device_bytes, 0U);
  EXPECT_EQ(gpu_.tally.downloaded_bytes, sizeof(Candidate) * 150);
}

INSTANTIATE_TEST_SUITE_P(Models, Rewind, testing::Values("qwen35", "deepseek4", "gpt-oss"));

TEST(WindowRewind, NeedsNoSnapshotAndNoSpareMemory) {
  const Model model(tiny_model({.architecture = "gpt-oss"}));
  const std::vector<Token> tokens = random_tokens(200);
  FaultyDevice gpu(cpu());
  Engine engine(model, gpu, cpu(), {.context = 256, .micro_batch = 1, .caches_prompts = false});
  const std::vector<float> expected = logits_of(engine, tokens);
  Sequence sequence = engine.start_sequence();
  for (int size = kRewindTokens; size < 190; size += 3) {
    const uint64_t before = gpu.tally.downloaded_bytes;
    const auto rest = std::span(tokens).subspan(sequence.size(), size + kRewindTokens - sequence.size());
    engine.evaluate({&sequence, rest, 0}, 1, [](const Prediction&) {});
    sequence.truncate(size);
    ASSERT_EQ(sequence.size(), size);
    const std::vector<float> logits = logits_of(engine, sequence, std::span(tokens).subspan(size, 1));
    ASSERT_EQ(gpu.tally.downloaded_bytes - before, sizeof(float) * logits.size());
    ASSERT_LT(relative_error(logits, std::span(expected).subspan(size * logits.size(), logits.size())),
              kFloatError);
  }
  EXPECT_EQ(gpu.tally.copied_on_device_bytes, 0U);
}

}  // namespace
}  // namespace trivet::test
