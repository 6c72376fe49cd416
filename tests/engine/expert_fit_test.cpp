// Plans for a large mixture of experts, from its header alone.
#include "engine/plan/fit.h"
#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"
#include "kernels/layout.h"

namespace trivet::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class ExpertFit : public testing::Test {
 protected:
  static constexpr int kLayers = 24;

  Plan plan(uint64_t memory, const EngineOptions& options = {}, uint64_t host_memory = 64 * kGiB) const {
    return fit(model_, options, stated_budget(memory, layout_),
               {"CPU", &cpu(), &cpu().layout(), host_memory, host_memory, host_memory});
  }

  const kernels::GpuLayout layout_{};
  /// It has 20 GiB of experts.
  const Model model_{tiny_model({.architecture = "gpt-oss",
                                 .type = TensorType::Q4_K,
                                 .layers = kLayers,
                                 .width = 2048,
                                 .feed_forward_width = 2048,
                                 .context = 1 << 16,
                                 .header_only = true,
                                 .experts = 128})};
};

TEST_F(ExpertFit, AModelThatFitsHasNoCache) {
  const Plan result = plan(32 * kGiB, {.expert_cache_bytes = kGiB});
  EXPECT_EQ(result.sum(&MemoryUse::host_experts) + result.sum(&MemoryUse::expert_cache), 0U);
  EXPECT_EQ(result.capacity.micro_batch, kDefaultMicroBatch);
}

TEST_F(ExpertFit, ASmallCardCachesAllLayersAndTakesLargeSteps) {
  const Plan result = plan(8 * kGiB);
  const auto& [budget, part, use] = result.stages.back();
  EXPECT_EQ(part.layers, kLayers);
  EXPECT_EQ(part.host_expert_layers, kLayers);
  EXPECT_EQ(result.capacity.micro_batch, kOffloadMicroBatch);
  EXPECT_GT(result.capacity.context, 2 * kUsualContext);
  EXPECT_LE(use.total(), budget.available);
  EXPECT_GT(use.total() + use.expert_cache / part.expert_slots, budget.available) << "another slot would fit";
  EXPECT_THAT(result.notes, Contains(HasSubstr("24 of 24 layers stay in host memory, with a cache of")));
}

TEST_F(ExpertFit, AModelThatNearlyFitsKeepsMostLayersWhole) {
  const StagePart part = plan(19 * kGiB).stages.back().part;
  EXPECT_LT(part.host_expert_layers, kLayers / 2);
  EXPECT_GE(part.expert_slots, 128 / 2 - 4);
}

TEST_F(ExpertFit, ASmallHostTakesOnlyWhatTheCardCannot) {
  const Plan result = plan(8 * kGiB, {}, 16 * kGiB);
  EXPECT_EQ(result.stages.back().part.layers, kLayers);
  EXPECT_LT(result.stages.back().part.host_expert_layers, kLayers);
}

TEST_F(ExpertFit, StatedValuesAreKept) {
  const Plan layers = plan(8 * kGiB, {.micro_batch = 100, .host_expert_layers = 20});
  EXPECT_EQ(layers.capacity.micro_batch, 100);
  EXPECT_EQ(layers.stages.back().part.host_expert_layers, 20);
  EXPECT_EQ(layers.sum(&MemoryUse::expert_cache), 0U);

  const StagePlan cached = plan(8 * kGiB, {.expert_cache_bytes = 2 * kGiB}).stages.back();
  EXPECT_LE(cached.use.expert_cache, 2 * kGiB);
  EXPECT_GT(cached.use.expert_cache / cached.part.expert_slots * (cached.part.expert_slots + 1), 2 * kGiB);
  EXPECT_LE(cached.use.total(), cached.budget.available);
}

TEST_F(ExpertFit, StepsGrowOnlyAsFarAsIsUseful) {
  EXPECT_EQ(plan(8 * kGiB, {.max_default_micro_batch = 2048}).capacity.micro_batch, 2048);
  EXPECT_EQ(plan(8 * kGiB, {.one_reply = OneReply{.prompt_tokens = 600}}).capacity.micro_batch, 1024);
  EXPECT_LT(plan(2 * kGiB).capacity.micro_batch, kOffloadMicroBatch);
  EXPECT_LT(plan(21 * kGiB).capacity.micro_batch, kOffloadMicroBatch) << "few experts have to be copied";
}

TEST_F(ExpertFit, ADeterministicEngineHasNoCache) {
  const StagePart part = plan(8 * kGiB, {.deterministic = true}).stages.back().part;
  EXPECT_FALSE(part.offloads_experts);
  EXPECT_LT(part.host_expert_layers, kLayers);
  const EngineOptions both{.expert_cache_bytes = kGiB, .deterministic = true};
  EXPECT_THAT([&] { plan(8 * kGiB, both); }, fails_with("--moe-cache-mib", "--deterministic"));
}

}  // namespace
}  // namespace trivet::test
