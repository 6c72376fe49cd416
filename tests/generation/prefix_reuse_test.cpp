// Who may start from a cached prefix, and what its snapshots may cost.
#include "fixtures/batcher_harness.h"
#include "fixtures/faulty_device.h"

namespace trivet::test {
namespace {

const EngineOptions kNoDeviceSnapshots{.caches_prompts = false};

BatcherHarness::Change in_scope(const std::optional<std::string>& scope) {
  return [scope](Job& job) { job.cache_scope = scope; };
}

TEST(PrefixReuse, StaysWithinOneScope) {
  for (const char* architecture : kFamilies) {
    SCOPED_TRACE(architecture);
    BatcherHarness harness(architecture, {.sequences = 2});
    const std::vector<Token> prompt = random_tokens(50);
    const auto cached = [&](const std::optional<std::string>& scope) {
      const auto reply = harness.add(prompt, 1, in_scope(scope));
      while (!reply->has_ended()) harness.batcher.step();
      return reply->end.get().cached_tokens;
    };
    EXPECT_EQ(cached(std::nullopt), 0);
    EXPECT_EQ(harness.batcher.stats().used_pages, 0);
    const auto running = harness.add(prompt, 30, in_scope("ann"));
    while (running->count == 0) harness.batcher.step();
    EXPECT_EQ(cached("bob"), 0);
    EXPECT_EQ(cached(""), 0);
    EXPECT_EQ(cached(std::nullopt), 0);
    EXPECT_GE(cached("ann"), 50 - kRewindTokens);
    EXPECT_FALSE(running->has_ended());
    EXPECT_GE(cached("bob"), 50 - kRewindTokens);
  }
}

TEST(PrefixReuse, AWindowIsRewoundWithoutASnapshot) {
  BatcherHarness harness("gpt-oss", {.micro_batch = 40});
  const std::vector<Token> first = random_tokens(100);
  harness.answer(first, 5);
  const std::vector<Token> edited = joined({first.begin(), first.begin() + 80}, {300, 300});
  const auto reply = harness.answer(edited, 5);
  EXPECT_EQ(reply->end.get().cached_tokens, 80);
  expect_greedy("gpt-oss", edited, *reply);
  EXPECT_EQ(harness.answer(first, 1)->end.get().cached_tokens, 99);
}

int planned_snapshots(const Engine& engine) {
  return engine.plan().capacity.device_snapshots + engine.plan().snapshots.on_host;
}

TEST(Snapshots, AreBoundedByThePlanAndCountedOnceWhenShared) {
  Engine engine(Model(tiny_model({.architecture = "qwen35"})), cpu(), cpu(), {.context = 1024});
  std::vector<Sequence> kept;
  const auto keep_another = [&] {
    Sequence sequence = engine.start_sequence();
    logits_of(engine, sequence, random_tokens(2));
    const bool is_saved = sequence.save();
    // These forks are not suspended, so their snapshot cannot be evicted.
    for (int i = 0; i < 3; ++i) kept.push_back(sequence.fork(2));
    return is_saved;
  };
  for (int i = 0; i < planned_snapshots(engine); ++i) EXPECT_TRUE(keep_another());
  EXPECT_FALSE(keep_another());
  kept.clear();
  EXPECT_TRUE(keep_another());
}

TEST(Snapshots, TheOldestMakeRoomForNewOnes) {
  BatcherHarness harness("qwen35", {.context = 2048});
  const int chats = planned_snapshots(harness.engine);  // Each takes two.
  for (int chat = 1; chat <= chats; ++chat) harness.answer(random_tokens(41, chat), 1);
  EXPECT_EQ(harness.answer(random_tokens(41, chats - 5), 1)->end.get().cached_tokens, 41 - kRewindTokens);
  EXPECT_EQ(harness.answer(random_tokens(41, 1), 1)->end.get().cached_tokens, 0);
}

TEST(Snapshots, GiveWayWhenTheHostRunsShortAndAChatStillGoesOn) {
  FaultyDevice host(cpu());
  BatcherHarness harness(tiny_model({.architecture = "qwen35"}), {{&host}, &host}, kNoDeviceSnapshots);
  const std::vector<Token> other = random_tokens(50, 2);
  harness.answer(other, 1);
  host.faults.memory = host.tally.device_bytes + kMiB;
  const std::vector<Token> first = random_tokens(50);
  const std::vector<Token> second = joined(joined(first, harness.answer(first, 5)->tokens()), {1, 2});
  const auto reply = harness.answer(second, 5);
  EXPECT_EQ(reply->end.get().cached_tokens, 54);
  expect_greedy("qwen35", second, *reply);
  EXPECT_EQ(harness.answer(other, 1)->end.get().cached_tokens, 0);
}

TEST(Snapshots, OneThatCannotBeAllocatedFailsNoJob) {
  FaultyDevice gpu(cpu());
  BatcherHarness harness(tiny_model({.architecture = "qwen35"}), {{&gpu}, &cpu()}, kNoDeviceSnapshots);
  const std::vector<Token> prompt = random_tokens(50);
  gpu.faults.failing_downloads = 1;  // The first is that of the snapshot near the prompt's end.
  expect_greedy("qwen35", prompt, *harness.answer(prompt, 5));
  const auto again = harness.answer(prompt, 5);
  EXPECT_EQ(again->count, 5);
  EXPECT_EQ(again->end.get().cached_tokens, 0);
}

}  // namespace
}  // namespace trivet::test
