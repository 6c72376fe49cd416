// Eight chats on the shape of Gemma 3 27B, whose windows take 416 MiB for each sequence.
#include <fmt/format.h>

#include "fixtures/batcher_harness.h"
#include "fixtures/test_cards.h"
#include "kernels/layout.h"

namespace trivet::test {
namespace {

constexpr int kChats = 8;
constexpr int kLayers = 62;
constexpr int kWindow = 1024;
/// The default of `serve`.
constexpr int kDefaultSequences = 4;

/// Has the 27B's layers and windows, but is narrow enough to run here.
ModelFile narrow_model() {
  return tiny_model({.architecture = "gemma3",
                     .layers = kLayers,
                     .width = 32,
                     .feed_forward_width = 32,
                     .heads = 1,
                     .kv_heads = 1,
                     .context = 2048,
                     .window = kWindow,
                     .tied = true});
}

/// Runs three turns of eight chats, all of which send each turn at once.
void expect_only_new_tokens(int sequences, bool has_spare_memory) {
  constexpr int kMessageTokens = 70;
  constexpr int kReplyTokens = 4;
  const ModelFile file = narrow_model();
  const EngineOptions options{.context = kChats * 1536, .micro_batch = 64, .sequences = sequences};
  FaultyDevice gpu(cpu(),
                   {.memory = has_spare_memory ? 64 * kGiB : memory_without_snapshots(Model(file), options)});
  BatcherHarness harness(file, {{&gpu}, &cpu()}, options);
  ASSERT_EQ(harness.engine.plan().head().part.layers, kLayers);
  ASSERT_EQ(harness.engine.plan().capacity.device_snapshots > 0, has_spare_memory);

  std::vector<std::vector<Token>> chats(kChats);
  for (int turn = 0; turn < 3; ++turn) {
    SCOPED_TRACE(fmt::format("turn {}", turn));
    const uint64_t evaluated = harness.batcher.stats().prompt_tokens;
    std::vector<std::shared_ptr<Recorder>> replies;
    for (int i = 0; i < kChats; ++i) {
      const int count = turn == 0 ? kWindow + 80 + i : kMessageTokens;
      chats[i] = joined(chats[i], random_tokens(count, 1 + turn * kChats + i));
      replies.push_back(harness.add(chats[i], kReplyTokens, [](Job& job) { job.top_logprobs.reset(); }));
    }
    harness.finish();
    for (int i = 0; i < kChats; ++i) chats[i] = joined(chats[i], replies[i]->tokens());
    // The last token of a reply is first evaluated with the next message.
    if (turn > 0) {
      EXPECT_EQ(harness.batcher.stats().prompt_tokens - evaluated, kChats * (1 + kMessageTokens));
    }
  }
  EXPECT_EQ(gpu.tally.downloaded_bytes == sizeof(Candidate) * 3 * kChats * kReplyTokens, has_spare_memory);
}

TEST(EightChats, EvaluateOnlyNewTokensWithTheDefaultBatch) {
  expect_only_new_tokens(kDefaultSequences, true);
}

TEST(EightChats, EvaluateOnlyNewTokensWhenAllRunAtOnce) { expect_only_new_tokens(kChats, true); }

TEST(EightChats, EvaluateOnlyNewTokensOnACardWithNoSpareMemory) {
  expect_only_new_tokens(kDefaultSequences, false);
}

TEST(EightChats, HaveRoomInThePlanOfTheRealModel) {
  const Model model(tiny_model({.architecture = "gemma3",
                                .type = TensorType::Q4_K,
                                .layers = kLayers,
                                .width = 5376,
                                .feed_forward_width = 21504,
                                .heads = 32,
                                .kv_heads = 16,
                                .head_size = 128,
                                .vocabulary = 262208,
                                .context = 131072,
                                .window = kWindow,
                                .tied = true,
                                .header_only = true}));
  const kernels::GpuLayout layout{};
  const DeviceBudget host{"CPU", &cpu(), &cpu().layout(), 30 * kGiB, 30 * kGiB, 30 * kGiB};
  for (const uint64_t memory : {80 * kGiB, 24 * kGiB}) {
    for (const int sequences : {kDefaultSequences, kChats}) {
      SCOPED_TRACE(fmt::format("{} GiB, {} sequences", memory / kGiB, sequences));
      const Plan plan = fit(model, {.sequences = sequences}, stated_budget(memory, layout), host);
      ASSERT_EQ(plan.stages.size(), 1U);
      EXPECT_THAT(plan.notes, testing::IsEmpty());
      EXPECT_EQ(plan.window_page_bytes() * (kWindow / kPageTokens), 416 * kMiB);
      EXPECT_GE(plan.capacity.device_snapshots + plan.snapshots.on_host, kSnapshotsPerTurn * kChats);
      EXPECT_GE(plan.capacity.cache_tokens, kChats * 4096);
      if (memory == 80 * kGiB) {
        EXPECT_GE(plan.capacity.device_snapshots, kChats);
      }
    }
  }
}

}  // namespace
}  // namespace trivet::test
