// The engine on a device that is small, slow to act, untruthful or lost.
#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"
#include "generation/generate.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class AllocationCapTest : public DeviceTest {};

TEST_P(AllocationCapTest, SlicesLeaveTheLogitsAsTheyAre) {
  // The embedding and output matrices take 12.1 MiB each, more than a GPU's workspace.
  const Model model(tiny_model(
      {.architecture = "qwen2", .layers = 2, .width = 288, .feed_forward_width = 1003, .vocabulary = 11001}));
  const std::vector<Token> tokens = random_tokens(9, 1, 11001);
  const EngineOptions options{.micro_batch = 4};
  FaultyDevice uncapped(device());
  Engine whole(model, uncapped, cpu(), options);

  const uint64_t cap = std::max(200 * kKiB, whole.plan().stages[0].use.largest_scratch_buffer);
  ASSERT_LT(cap, 12 * kMiB) << "no matrix would be sliced";
  FaultyDevice gpu(device(), {.max_allocation = cap});
  Engine sliced(model, gpu, cpu(), options);
  ASSERT_EQ(sliced.plan().stages.size(), 1U);
  EXPECT_EQ(sliced.plan().stages[0].budget.name, "TEST0");
  EXPECT_TRUE(same_bits(logits_of(sliced, tokens), logits_of(whole, tokens)));
}

TRIVET_ON_EVERY_DEVICE(AllocationCapTest);

class DeviceFaults : public testing::Test {
 protected:
  /// About 4 MiB of weights.
  const Model model_{tiny_model({.layers = 8, .width = 128, .feed_forward_width = 160})};
  const std::vector<Token> tokens_ = random_tokens(33);
  const EngineOptions options_{.micro_batch = 16};

  void expect_right_logits(Engine& engine) {
    Engine reference(model_, cpu(), cpu(), options_);
    EXPECT_TRUE(same_bits(logits_of(engine, tokens_), logits_of(reference, tokens_)));
  }
};

TEST_F(DeviceFaults, ThePlanIsWhatIsAllocated) {
  FaultyDevice gpu(cpu(), {.max_allocation = 300 * kKiB});
  const Engine engine(model_, gpu, cpu(), options_);
  EXPECT_EQ(gpu.tally.device_bytes, engine.plan().stages.back().use.total());
  EXPECT_EQ(gpu.tally.pinned_bytes, engine.plan().stages.back().use.pinned());
}

TEST_F(DeviceFaults, ANullAllocationGivesASmallerPlan) {
  FaultyDevice gpu(cpu(), {.real_memory = 3 * kMiB});
  Engine engine(model_, gpu, cpu(), options_);
  ASSERT_EQ(engine.plan().stages.size(), 2U);
  EXPECT_THAT(engine.plan().notes, Contains(HasSubstr("layers run on the CPU")));
  expect_right_logits(engine);
}

TEST_F(DeviceFaults, FragmentedMemoryGivesSmallerSlabs) {
  FaultyDevice gpu(cpu(), {.real_max_allocation = 700 * kKiB});
  Engine engine(model_, gpu, cpu(), options_);
  ASSERT_EQ(engine.plan().stages.size(), 1U);
  EXPECT_EQ(engine.plan().stages[0].budget.name, "TEST0");
  expect_right_logits(engine);
}

TEST_F(DeviceFaults, ANullAllocationIsAnErrorIfTheFlagsLeaveNoChoice) {
  FaultyDevice gpu(cpu(), {.real_memory = 3 * kMiB});
  EXPECT_THAT([&] { Engine(model_, gpu, cpu(), {.no_cpu = true}); },
              fails_with("needs", "TEST0", "available", "--no-cpu"));
}

TEST_F(DeviceFaults, ADeviceThatGivesNothingLeavesAllToTheCpu) {
  FaultyDevice gpu(cpu(), {.real_memory = 0});
  Engine engine(model_, gpu, cpu(), options_);
  EXPECT_THAT(engine.plan().notes, Contains(HasSubstr("8 of 8 layers run on the CPU")));
  expect_right_logits(engine);
}

TEST_F(DeviceFaults, ThePlanIsSoundWhateverIsSaidOfFreeMemory) {
  using enum Faults::FreeMemory;
  for (const Faults::FreeMemory answer : {True, Zero, Total, Unknown}) {
    for (const uint64_t held_by_others : {uint64_t{0}, kMiB}) {
      FaultyDevice gpu(cpu(),
                       {.memory = 4 * kMiB, .free_memory = answer, .real_memory = 4 * kMiB - held_by_others});
      Engine engine(model_, gpu, cpu(), options_);
      ASSERT_EQ(engine.plan().stages.size(), 2U);
      EXPECT_GT(gpu.tally.device_bytes, 2 * kMiB);
      expect_right_logits(engine);
    }
  }
}

TEST_F(DeviceFaults, ScratchDoesNotGrowWithThePrompt) {
  FaultyDevice gpu(cpu());
  Engine engine(model_, gpu, cpu(), {.context = 1024, .micro_batch = 64});
  const Tally loaded = gpu.tally;
  logits_of(engine, random_tokens(1024));
  EXPECT_EQ(gpu.tally.allocations, loaded.allocations);
}

TEST_F(DeviceFaults, PagesAreZeroedOnlyAsTheyComeIntoUse) {
  const Model small(tiny_model({.layers = 1, .heads = 1, .kv_heads = 1}));
  FaultyDevice gpu(cpu());  // Its memory starts as NaN.
  Engine engine(small, gpu, cpu(), {.context = 1 << 16});
  const uint64_t cache = engine.plan().sum(&MemoryUse::paged);
  EXPECT_LT(gpu.tally.zeroed_bytes, cache / 8);

  // The fork's copy of its last page is the first page that is not zeroed yet.
  const std::vector<Token> tokens = random_tokens(1020);
  Sequence parent = engine.start_sequence();
  logits_of(engine, parent, tokens);
  Sequence fork = parent.fork(1020);
  const uint64_t before = gpu.tally.zeroed_bytes;
  const std::vector<float> forks = logits_of(engine, fork, tokens_);
  EXPECT_EQ(gpu.tally.zeroed_bytes - before, cache / 64);
  EXPECT_TRUE(same_bits(forks, logits_of(engine, parent, tokens_)));
}

TEST_F(DeviceFaults, GeneratingAllocatesNothingAndMovesFewBytes) {
  FaultyDevice gpu(cpu());
  Engine engine(model_, gpu, cpu(), {});
  Batcher batcher(engine);
  Tally before;
  int count = 0;
  generate(batcher, {.prompt = tokens_, .max_tokens = 65}, [&](const JobOutput&) {
    if (count++ == 0) before = gpu.tally;
  });
  EXPECT_EQ(gpu.tally.allocations, before.allocations);
  EXPECT_EQ(gpu.tally.recordings, 1);
  // Eleven arrays of 16 bytes for each of the 64 steps, and one entry for each of the two new pages.
  EXPECT_EQ(gpu.tally.uploads - before.uploads, 64 + 2);
  EXPECT_EQ(gpu.tally.uploaded_bytes - before.uploaded_bytes, 64U * 11 * 16 + 2 * 4);
  EXPECT_EQ(gpu.tally.downloaded_bytes - before.downloaded_bytes, sizeof(Candidate) * 64 * 40);
}

TEST_F(DeviceFaults, WorkBetweenWaitsIsBounded) {
  const auto max_queued = [&](const EngineOptions& options, int tokens) {
    FaultyDevice gpu(cpu());
    Engine engine(model_, gpu, cpu(), options);
    gpu.tally.max_queued = 0;
    Sequence sequence = engine.start_sequence();
    engine.evaluate({&sequence, random_tokens(tokens)}, 1, [](const Prediction&) {});
    return gpu.tally.max_queued;
  };
  EXPECT_LE(max_queued(options_, 256), max_queued(options_, 16));
  EXPECT_GT(max_queued(options_, 16), 8 * 5);
  // Two layers of five ops each, and the four ops and copies that begin or end a step.
  EXPECT_LE(max_queued({.work_between_waits = 1 << 20}, 250), 2 * 5 + 4);
}

TEST_F(DeviceFaults, AStepShrinksIfOneLayerWouldBeTooMuchWork) {
  const auto uploads = [&](const EngineOptions& options) {
    FaultyDevice gpu(cpu());
    Engine engine(model_, gpu, cpu(), options);
    gpu.tally.uploads = 0;
    logits_of(engine, random_tokens(250));
    return gpu.tally.uploads;
  };
  // A token costs a layer over 200,000 multiplications, so a step takes at most 20. Each uploads its inputs.
  EXPECT_GE(uploads({.work_between_waits = 1 << 20}), uploads({}) + 250 / 20);
}

TEST_F(DeviceFaults, ALostDeviceIsAnErrorAndGivesNoToken) {
  FaultyDevice gpu(cpu());
  Engine engine(model_, gpu, cpu(), {});
  Batcher batcher(engine);
  int tokens = 0;
  const auto on_output = [&](const JobOutput&) { gpu.faults.lost = ++tokens == 3; };
  EXPECT_THAT([&] { generate(batcher, {.prompt = tokens_}, on_output); }, fails_with("TEST0 was lost"));
  EXPECT_EQ(tokens, 3);
}

TEST_F(DeviceFaults, ACancelledLoadFinishesItsCopiesFirst) {
  FaultyDevice gpu(cpu(), {.max_allocation = 300 * kKiB});
  int reports = 0;
  const Progress cancel = [&](std::string_view, uint64_t done, uint64_t total) {
    EXPECT_LT(done, total);
    EXPECT_GT(gpu.tally.queued, 0);
    if (++reports == 3) throw Error("cancelled");
  };
  EXPECT_THAT([&] { Engine(model_, gpu, cpu(), options_, cancel); }, fails_with("cancelled"));
}

}  // namespace
}  // namespace trivet::test
