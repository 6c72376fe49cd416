// Plans for a large mixture of experts, from its header alone.
#include <tuple>

#include "engine/plan/draft_fit.h"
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

  static DeviceBudget host(uint64_t memory = 64 * kGiB, uint64_t in_use = 0) {
    return DeviceBudget{.name = "CPU",
                        .device = &cpu(),
                        .layout = &cpu().layout(),
                        .max_allocation = memory,
                        .available = memory,
                        .limit = memory,
                        .memory = memory}
        .without(in_use);
  }
  DeviceBudget gpu(uint64_t memory) const { return stated_budget(memory, layout_); }
  Plan plan(uint64_t memory, const EngineOptions& options = {}, uint64_t host_memory = 64 * kGiB) const {
    return fit(model_, options, gpu(memory), host(host_memory));
  }

  /// What decides the last bits of results.
  static auto choices(const Plan& result) {
    const StagePart& part = result.stages.back().part;
    return std::tuple(result.capacity.micro_batch, part.layers, part.host_expert_layers,
                      part.host_feed_forward_layers, part.expert_slots, part.has_large_stream_buffers);
  }

  const kernels::GpuLayout layout_{};
  /// It has 20 GiB of experts.
  const Model model_{tiny_model({.architecture = "gpt-oss",
                                 .type = TensorType::Q4_K,
                                 .layers = kLayers,
                                 .width = 2048,
                                 .feed_forward_width = 2048,
                                 .heads = 8,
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

TEST_F(ExpertFit, AServerTradesUpToHalfOfTheCacheForAnAgentsContext) {
  // It has 10 GiB of experts, and 64K tokens take 1.5 GiB.
  const Model model(tiny_model({.architecture = "gpt-oss",
                                .type = TensorType::Q4_K,
                                .layers = 12,
                                .width = 2048,
                                .feed_forward_width = 2048,
                                .heads = 8,
                                .kv_heads = 8,
                                .head_size = 128,
                                .context = 1 << 17,
                                .header_only = true,
                                .experts = 128}));
  const auto slots = [](const Plan& result) { return result.stages.back().part.expert_slots; };
  for (const auto& [memory, has_room] : {std::pair(2 * kGiB, false), std::pair(6 * kGiB, true)}) {
    const Plan usual = fit(model, {}, gpu(memory), host());
    const Plan served = fit(model, {.favours_context = true}, gpu(memory), host());
    EXPECT_LT(usual.capacity.context, std::min(served.capacity.context, kAgentContext));
    EXPECT_EQ(served.capacity.context >= kAgentContext, has_room) << served.capacity.context;
    EXPECT_GE(2 * slots(served), slots(usual));
    EXPECT_EQ(served.capacity.micro_batch, usual.capacity.micro_batch);
  }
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

TEST_F(ExpertFit, StatedLayersGetThePlacementAndContextOfExpertsReadInPlace) {
  const auto compare = [&](const Model& model, EngineOptions options, uint64_t memory) {
    const Plan result = fit(model, options, gpu(memory), host());
    options.deterministic = true;
    const Plan in_place = fit(model, options, gpu(memory), host());
    EXPECT_EQ(result.head().part.layers, in_place.head().part.layers);
    EXPECT_EQ(result.capacity.cache_tokens, in_place.capacity.cache_tokens);
    EXPECT_LE(result.head().use.total(), result.head().budget.available);
    return result;
  };
  // From layers on the CPU, through a context that fills the card, to memory that is left over.
  for (uint64_t memory = 6 * kGiB; memory < 8 * kGiB; memory += 50 * kMiB) {
    SCOPED_TRACE(memory);
    EXPECT_TRUE(compare(model_, {.host_expert_layers = 17}, memory).head().part.offloads_experts);
  }
  const Plan roomy = compare(model_, {.host_expert_layers = kLayers}, 8 * kGiB);
  EXPECT_EQ(roomy.capacity.micro_batch, kOffloadMicroBatch);
  EXPECT_TRUE(roomy.head().part.has_large_stream_buffers);

  // Two of these experts are larger than a staging buffer, and the context leaves them no room.
  const Model wide(tiny_model({.architecture = "gpt-oss",
                               .type = TensorType::Q4_K,
                               .width = 4096,
                               .feed_forward_width = 14336,
                               .heads = 8,
                               .context = 1 << 24,
                               .header_only = true,
                               .experts = 8}));
  const Plan full = compare(wide, {.host_expert_layers = 3}, 2 * kGiB);
  EXPECT_FALSE(full.head().part.offloads_experts);
  EXPECT_THAT(full.notes, Contains(HasSubstr("the CPU takes a share")));
  EXPECT_TRUE(
      compare(wide, {.context = 4096, .host_expert_layers = 3}, 2 * kGiB).head().part.offloads_experts);
}

TEST_F(ExpertFit, SmallChangesInFreeMemoryLeaveTheBitsAlone) {
  const Model dense(large_header());
  for (const auto& [model, memory] :
       {std::pair(&model_, 8 * kGiB), {&model_, 16 * kGiB}, {&dense, 3 * kGiB}}) {
    const uint64_t step = memory / 16;
    const auto with = [&, model = model, memory = memory](uint64_t available, uint64_t host_in_use) {
      DeviceBudget device = gpu(memory);
      device.available = available;
      return fit(*model, {}, device, host(24 * kGiB, host_in_use));
    };
    const Plan first = with(14 * step, 0);
    ASSERT_TRUE(first.head().runs_offloaded_experts());
    for (uint64_t eighths = 1; eighths < 8; ++eighths)
      EXPECT_EQ(choices(with(14 * step + step / 8 * eighths, eighths * 400 * kMiB)), choices(first))
          << memory;
    EXPECT_NE(choices(with(14 * step - 1, 0)), choices(first)) << memory;
  }
}

TEST_F(ExpertFit, ABusyHostOrAnotherRankGetsNoMoreLayersThanMustLeave) {
  const auto host_layers = [&](const std::vector<DeviceBudget>& devices, uint64_t host_in_use) {
    return fit(model_, {}, devices, host(64 * kGiB, host_in_use)).head().part.host_expert_layers;
  };
  std::vector devices(2, gpu(8 * kGiB));
  const int ample = host_layers(devices, 0);
  const int fewest = host_layers(devices, 54 * kGiB);
  EXPECT_LT(fewest, ample);
  devices[1].rank = 1;
  EXPECT_EQ(host_layers(devices, 0), fewest);
}

TEST_F(ExpertFit, ADraftModelMayTakeALittleOfTheCache) {
  const auto keeps_draft = [&](int layers) {
    const Model draft(tiny_model({.type = TensorType::F16,
                                  .layers = layers,
                                  .width = 2048,
                                  .feed_forward_width = 8192,
                                  .header_only = true}));
    return fit_with_draft({model_, {}, {gpu(8 * kGiB)}}, {draft, {}, {gpu(8 * kGiB)}}, host())
        .draft.has_value();
  };
  EXPECT_TRUE(keeps_draft(3));
  EXPECT_FALSE(keeps_draft(55));
}

TEST_F(ExpertFit, FlagsThatCannotBeKeptAreRefused) {
  EXPECT_THAT([&] { plan(8 * kGiB, {.expert_cache_bytes = 9 * kGiB}); },
              fails_with("a smaller --moe-cache-mib"));
  EXPECT_THAT([&] { plan(8 * kGiB, {.host_feed_forward_layers = 2}); },
              fails_with("--n-cpu-ffn", "--n-cpu-moe"));
}

TEST_F(ExpertFit, ADenseNetworkThatCannotBeCutMovesAsWholeLayers) {
  const auto head_part = [&](int feed_forward_width) {
    const Model dense(tiny_model({.type = TensorType::Q4_K,
                                  .layers = 32,
                                  .width = 4096,
                                  .feed_forward_width = feed_forward_width,
                                  .heads = 8,
                                  .header_only = true}));
    return fit(dense, {}, gpu(kGiB), host()).head().part;
  };
  EXPECT_EQ(head_part(44 * 256).layers, 32);
  EXPECT_LT(head_part(43 * 256).layers, 32);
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
