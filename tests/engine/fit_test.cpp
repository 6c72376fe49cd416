// Plans for a model of a real size, from its header alone.
#include "engine/plan/fit.h"

#include "engine/plan/draft_fit.h"
#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"
#include "kernels/layout.h"

namespace trivet::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Fit : public testing::Test {
 protected:
  DeviceBudget gpu(uint64_t available) const {
    return {.name = "GPU",
            .layout = &layout_,
            .max_allocation = 4 * kGiB,
            .available = available,
            .limit = available};
  }
  Plan plan(uint64_t available, const EngineOptions& options = {}) const {
    return fit(model_, options, gpu(available), host_);
  }
  /// At the usual context, unless one is stated.
  MemoryUse whole(EngineOptions options = {}) const {
    options.max_context = kUsualContext;
    return plan(64 * kGiB, options).stages.at(0).use;
  }

  const kernels::GpuLayout layout_{};
  const Model model_{large_header()};
  const DeviceBudget host_{"CPU", &cpu(), &cpu().layout(), 64 * kGiB, 64 * kGiB, 64 * kGiB};
};

/// Keys and values of 8 heads of 128 halves, in 36 layers.
constexpr uint64_t kCacheBytesPerToken = 144 * kKiB;

TEST_F(Fit, AModelThatFitsIsLeftAlone) {
  const Plan result = plan(whole().total());
  ASSERT_EQ(result.stages.size(), 1U);
  EXPECT_THAT(result.notes, IsEmpty());
  const MemoryUse& use = result.stages[0].use;
  EXPECT_EQ(use.kv_cache, 4096 * kCacheBytesPerToken);
  EXPECT_GE(use.weights, model_.stored_bytes());
  EXPECT_LT(use.weights, model_.stored_bytes() / 100 * 104);
  EXPECT_EQ(use.slabs.size(), 2U);
  EXPECT_LE(use.largest_slab(), 4 * kGiB);
}

TEST_F(Fit, ScratchIsTheSameAt1kAnd64kTokensButForThePageTable) {
  const uint64_t table_growth =
      sizeof(int32_t) * (65536 - 2048) / kPageTokens;  // 1k and 2k round to one size
  EXPECT_EQ(whole({.context = 65536}).scratch, whole({.context = 1024}).scratch + table_growth);
}

TEST_F(Fit, AnIntegratedGpuAndTheCpuShareOneMemory) {
  const DeviceBudget host{"CPU", &cpu(), &cpu().layout(), 4 * kGiB, 4 * kGiB, 4 * kGiB};
  DeviceBudget device = gpu(3 * kGiB);
  EXPECT_EQ(fit(model_, {}, device, host).stages.size(), 2U);
  device.draws_on_host = true;
  EXPECT_THAT([&] { fit(model_, {}, device, host); }, fails_with("GPU and CPU have 4.00 GiB between them"));
}

TEST_F(Fit, TheEmbeddingTableGoesFirst) {
  const Plan result = plan(whole().total() - 1);
  ASSERT_EQ(result.stages.size(), 2U);
  EXPECT_EQ(result.stages[1].part.layers, 36);
  EXPECT_GE(result.capacity.context, 4096);
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("embedding table stays on the host")));
}

TEST_F(Fit, ThenTheContextShrinks) {
  const uint64_t without_embedding = plan(whole().total() - 1, {.context = 4096}).stages[1].use.total();
  const Plan result = plan(without_embedding - 1000 * kCacheBytesPerToken);
  EXPECT_EQ(result.stages[1].part.layers, 36);
  EXPECT_EQ(result.capacity.context, 3072);
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("context is 3072 tokens instead of 4096")));
}

TEST_F(Fit, ThenFeedForwardNetworksGoToHostMemory) {
  const Plan result = plan(3 * kGiB);
  const auto& [budget, part, use] = result.stages.at(1);
  EXPECT_EQ(part.layers, 36);
  EXPECT_LE(use.total(), 3 * kGiB);
  const EngineOptions fewer{.context = 1024,
                            .micro_batch = result.capacity.micro_batch,
                            .gpu_layers = 36,
                            .host_feed_forward_layers = part.host_feed_forward_layers - 1};
  EXPECT_THAT([&] { plan(3 * kGiB, fewer); }, fails_with("3.00 GiB available"));
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("feed-forward weights of"), HasSubstr("a smaller model")));
}

TEST_F(Fit, WholeLayersGoWhereThatLeavesFarLessOnTheHostOrIsTheOnlyWay) {
  const uint64_t nearly = plan(whole().total() - 1, {.context = 1024}).head().use.total() - 400 * kMiB;
  for (const Plan& result : {plan(nearly), plan(kGiB), plan(3 * kGiB, {.deterministic = true})}) {
    EXPECT_GT(result.stages.at(0).part.layers, 0);
    EXPECT_EQ(result.sum(&MemoryUse::host_experts), 0U);
  }
}

TEST_F(Fit, ThenAsFewLayersAsNeedBeGoToTheCpu) {
  const Plan result = plan(3 * kGiB, {.host_feed_forward_layers = 0});
  const int layers = result.stages.at(1).part.layers;
  EXPECT_EQ(result.capacity.context, 1024);
  EXPECT_EQ(result.stages[0].part.layers + layers, 36);
  EXPECT_LE(result.stages[1].use.total(), 3 * kGiB);
  EXPECT_THAT([&] { plan(3 * kGiB, {.gpu_layers = layers + 1}); }, fails_with("3.00 GiB available", "-ngl"));
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("layers run on the CPU"), HasSubstr("a smaller model")));
}

TEST_F(Fit, AStatedContextIsKeptAndTheAdviceWorks) {
  const uint64_t available = 7 * kGiB;
  const Plan result = plan(available, {.context = 32768});
  EXPECT_EQ(result.capacity.context, 32768);
  EXPECT_GT(result.stages[0].part.layers, 0);
  const std::string advice = result.notes.back();
  ASSERT_THAT(advice, AllOf(HasSubstr("-ctk q8_0 -ctv q8_0"), HasSubstr("-c ")));

  const int context = std::stoi(advice.substr(advice.find("-c ") + 3));
  EXPECT_EQ(plan(available, {.context = context}).stages.back().part.layers, 36);
  const EngineOptions quantized{
      .context = 32768, .key_type = TensorType::Q8_0, .value_type = TensorType::Q8_0};
  EXPECT_EQ(plan(available, quantized).stages.back().part.layers, 36);
}

TEST_F(Fit, NamesAQuantizationThatWouldFit) {
  const Model floats(
      tiny_model({.type = TensorType::F16, .width = 1024, .feed_forward_width = 16384, .header_only = true}));
  const MemoryUse use = fit(floats, {}, gpu(kGiB), host_).stages.at(0).use;
  // Room for 7 of each weight's 16 bits.
  const Plan result = fit(floats, {}, gpu(use.total() - use.weights * 9 / 16), host_);
  EXPECT_THAT(result.notes.back(), HasSubstr("a Q6_K quantization"));
}

TEST_F(Fit, NoCpuIsRefusedWithTheBytesNeededAndAvailable) {
  EXPECT_THAT([&] { plan(kGiB, {.no_cpu = true}); },
              fails_with("needs 4.", "1.00 GiB available", "--no-cpu"));
  EXPECT_THAT([&] { plan(64 * kGiB, {.gpu_layers = 35, .no_cpu = true}); },
              fails_with("--no-cpu", "-ngl 35"));
  EXPECT_THAT([&] { fit(model_, {.no_cpu = true}, host_, host_); }, fails_with("the device is the CPU"));
}

TEST_F(Fit, BuffersOverTheAllocationCapShrinkUnlessStated) {
  DeviceBudget capped = gpu(64 * kGiB);
  capped.max_allocation = whole().largest_scratch_buffer - 1;
  EXPECT_LT(fit(model_, {.no_cpu = true}, capped, host_).capacity.micro_batch, 512);
  EXPECT_THAT([&] { fit(model_, {.micro_batch = 512, .no_cpu = true}, capped, host_); },
              fails_with("at once", "-ub"));
}

TEST_F(Fit, TooLittleHostMemoryIsAnError) {
  DeviceBudget small_host = host_;
  small_host.available = small_host.limit = kGiB;
  EXPECT_THAT([&] { fit(model_, {}, small_host, small_host); }, fails_with("on CPU", "1.00 GiB available"));
  EXPECT_THAT([&] { fit(model_, {}, gpu(kGiB), small_host); }, fails_with("on CPU", "1.00 GiB available"));
}

TEST_F(Fit, MoreDevicesAreTakenOnlyAsTheyAreNeeded) {
  const auto stages = [&](uint64_t each, const EngineOptions& options = {}) {
    return fit(model_, options, std::vector(3, gpu(each)), host_).stages;
  };
  EXPECT_EQ(stages(8 * kGiB).size(), 1U);
  EXPECT_EQ(stages(3 * kGiB).size(), 2U);
  EXPECT_EQ(stages(8 * kGiB, {.split = SplitMode::Layer}).size(), 3U);
  EXPECT_EQ(stages(kGiB).front().budget.name, "CPU");
}

TEST_F(Fit, UnequalDevicesAreFilledBeforeTheCpuGetsALayer) {
  const Plan result = fit(model_, {}, {gpu(4 * kGiB), gpu(3 * kGiB / 2)}, host_);
  ASSERT_EQ(result.stages.size(), 2U);
  EXPECT_THAT(result.notes, IsEmpty());
  for (const StagePlan& stage : result.stages) EXPECT_LE(stage.use.total(), stage.budget.available);
  EXPECT_EQ(result.stages[0].part.layers + result.stages[1].part.layers, 36);
}

TEST_F(Fit, ARowSplitHoldsEachLayerAndItsCacheOnce) {
  const Plan result = fit(model_, {.context = 4096, .split = SplitMode::Row, .tensor_split = {3, 1}},
                          std::vector(2, gpu(8 * kGiB)), host_);
  EXPECT_EQ(result.stages.at(1).use.kv_cache, 4096 * kCacheBytesPerToken / 4);
  EXPECT_EQ(result.sum(&MemoryUse::kv_cache), whole().kv_cache);
  EXPECT_LT(result.sum(&MemoryUse::weights), whole().weights / 100 * 101);
}

TEST_F(Fit, ASplitThatCannotBeIsRefused) {
  const std::vector<DeviceBudget> two(2, gpu(8 * kGiB));
  EXPECT_THAT(
      [&] {
        fit(model_, {.tensor_split = {1, 1, 1}}, two, host_);
      },
      fails_with("3 numbers", "2 devices"));
  EXPECT_THAT([&] { fit(model_, {.tensor_split = {0, 0}}, two, host_); }, fails_with("-ts", "above"));
  EXPECT_THAT(
      [&] {
        fit(model_, {.no_cpu = true, .tensor_split = {30, 1}}, std::vector(2, gpu(3 * kGiB)), host_);
      },
      fails_with("3.00 GiB available", "another -ts"));
}

TEST_F(Fit, TheDefaultContextIsTheTrainedLengthAsFarAsItFits) {
  const int trained = model_.hyperparameters().trained_context;
  EXPECT_EQ(plan(64 * kGiB).capacity.context, trained);
  const Plan result =
      fit(model_, {}, std::vector(2, gpu(whole().total() + 6100 * kCacheBytesPerToken)), host_);
  EXPECT_EQ(result.capacity.context, 9984);
  EXPECT_EQ(result.stages.size(), 1U) << "neither the host nor the second GPU gets weights for its sake";
  EXPECT_THAT(result.notes, IsEmpty());
}

TEST_F(Fit, OnlyAStatedContextLetsASequencePassTheTrainedLength) {
  const int trained = model_.hyperparameters().trained_context;
  const Plan pooled = plan(64 * kGiB, {.sequences = 4});
  EXPECT_EQ(pooled.capacity.cache_tokens, 4 * trained);
  EXPECT_EQ(pooled.capacity.context, trained);
  EXPECT_EQ(pooled.max_total_tokens, trained);
  const Plan stated = plan(64 * kGiB, {.context = 2 * trained, .sequences = 4});
  EXPECT_EQ(stated.capacity.context, 2 * trained);
  EXPECT_THAT(stated.notes, ElementsAre(HasSubstr("trained on")));
}

TEST_F(Fit, TheDefaultContextLeavesMostOfTheHostsSpareMemory) {
  DeviceBudget host = host_;
  host.available = host.limit = 12 * kGiB;
  DeviceBudget integrated = gpu(64 * kGiB);
  integrated.draws_on_host = true;
  for (const DeviceBudget& device : {host, integrated}) {
    const Plan result = fit(model_, {.sequences = 4}, device, host);
    const MemoryUse& use = result.stages.at(0).use;
    EXPECT_GT(result.capacity.context, 16384);
    EXPECT_LT(use.kv_cache, (host.available - use.weights) / 2);
  }
}

TEST_F(Fit, OneReplyTakesWhatItNeeds) {
  const auto for_reply = [&](uint64_t available, OneReply reply, std::optional<int> gpu_layers = {}) {
    return plan(available, {.gpu_layers = gpu_layers, .one_reply = reply});
  };
  EXPECT_EQ(for_reply(64 * kGiB, {100, 50}).capacity.context, 150);
  EXPECT_EQ(for_reply(64 * kGiB, {100, -1}).capacity.context, model_.hyperparameters().trained_context);
  const Plan moved = for_reply(whole().total(), {20000, 50});
  EXPECT_EQ(moved.capacity.context, 20050);
  EXPECT_GT(moved.stages.at(0).part.layers, 0);
  // With every layer on the GPU, a shorter reply is better than none.
  EXPECT_THAT(for_reply(whole().total(), {4000, -1}, 99).capacity.context,
              AllOf(testing::Gt(4256), testing::Lt(8096)));
}

TEST_F(Fit, SnapshotsGetAShareOfWhatTheHostHasLeft) {
  const Model recurrent(tiny_model({.architecture = "qwen35"}));
  const auto with_spare = [&](uint64_t bytes) {
    DeviceBudget host = host_;
    host.available = fit(recurrent, {}, gpu(kGiB), host_).stages.at(0).use.pinned() + bytes;
    return fit(recurrent, {}, gpu(kGiB), host);
  };
  const Plan ample = with_spare(kGiB);
  EXPECT_EQ(ample.capacity.device_snapshots, 6);
  EXPECT_EQ(ample.snapshots.on_host, 17 - 6);
  EXPECT_EQ(ample.snapshots.bytes_each * (1 + 6), ample.sum(&MemoryUse::state));
  EXPECT_EQ(with_spare(12 * ample.snapshots.bytes_each).snapshots.on_host, 3);
  EXPECT_EQ(with_spare(0).snapshots.on_host, 0);
  EXPECT_EQ(plan(64 * kGiB).snapshots.host_bytes(), 0U);
}

TEST_F(Fit, SnapshotsOnADeviceTakeOnlySpareMemory) {
  for (const char* architecture : {"qwen35", "gpt-oss"}) {
    SCOPED_TRACE(architecture);
    const Model model(tiny_model({.architecture = architecture, .layers = 8, .context = 1 << 20}));
    const auto on = [&](uint64_t available, bool caches_prompts) {
      return fit(model, {.micro_batch = 16, .caches_prompts = caches_prompts}, gpu(available), host_);
    };
    const uint64_t usual =
        fit(model, {.context = kUsualContext, .micro_batch = 16, .caches_prompts = false}, gpu(kGiB), host_)
            .head()
            .use.total();
    for (uint64_t available = usual / 4; available < 4 * usual; available += usual / 8) {
      const Plan with = on(available, true);
      const Plan without = on(available, false);
      EXPECT_EQ(without.capacity.device_snapshots, 0);
      EXPECT_EQ(with.sum(&MemoryUse::host_experts), without.sum(&MemoryUse::host_experts));
      EXPECT_EQ(with.head().use.weights, without.head().use.weights);
      EXPECT_LE(with.head().use.total(), with.head().budget.available);
      EXPECT_EQ(std::min(with.capacity.cache_tokens, kUsualContext),
                std::min(without.capacity.cache_tokens, kUsualContext));
    }
    EXPECT_GE(on(4 * usual, true).capacity.device_snapshots, kSnapshotsPerTurn)
        << "the default context must leave them some room";
  }
}

TEST_F(Fit, ADraftModelIsCountedAndGivesWay) {
  const Model small(
      tiny_model({.type = TensorType::F16, .width = 2048, .feed_forward_width = 16384, .header_only = true}));
  const auto both = [&](uint64_t available, const EngineOptions& options = {}) {
    return fit_with_draft({model_, options, {gpu(available)}}, {small, {}, {gpu(available)}}, host_);
  };
  const PlansWithDraft roomy = both(7 * kGiB);
  ASSERT_TRUE(roomy.draft);
  EXPECT_LE(roomy.main.head().use.total() + roomy.draft.value().head().use.total(), 7 * kGiB);
  for (const EngineOptions& options :
       {EngineOptions{}, {.context = 4096}, {.context = 4096, .no_cpu = true}}) {
    const PlansWithDraft tight = both(whole().total(), options);
    EXPECT_FALSE(tight.draft);
    EXPECT_EQ(tight.main.head().use.total(), whole().total());
    EXPECT_THAT(tight.main.notes, ElementsAre(HasSubstr("draft model is left out")));
  }
}

TEST_F(Fit, TheHostsLimitIsWhatIsFree) {
  const DeviceBudget host = budget_of(cpu());
  EXPECT_LE(host.available, host.limit);
  EXPECT_LT(host.limit, host.memory);
}

TEST_F(Fit, AStepOfTheWidestModelDoesNotOverflow) {
  const Model wide(tiny_model({.layers = 1, .width = 1 << 20, .context = 8192, .header_only = true}));
  DeviceBudget huge = gpu(1024 * kGiB);
  huge.max_allocation = huge.available;
  EXPECT_GE(fit(wide, {.micro_batch = 1024}, huge, host_).head().use.scratch, 4 * kGiB);
  for (const int tokens : {2048, 4096})
    EXPECT_THAT([&] { fit(wide, {.micro_batch = tokens}, huge, host_); }, fails_with("-ub", "at most 1024"));
}

TEST_F(Fit, ATiedOutputIsHeldOnce) {
  const auto weights = [&](bool tied) {
    return fit(Model(tiny_model({.vocabulary = 320, .tied = tied})), {}, gpu(kGiB), host_)
        .stages[0]
        .use.weights;
  };
  EXPECT_EQ(weights(false) - weights(true), layout_.matrix_bytes(TensorType::F32, 320, 64));
}

TEST_F(Fit, AQuantizedCacheNeedsWholeBlocks) {
  EXPECT_THAT(
      [&] { fit(Model(tiny_model({.head_size = 48})), {.key_type = TensorType::Q8_0}, gpu(kGiB), host_); },
      fails_with("multiple of 32", "48"));
}

TEST(DeviceBudget, AnIntegratedGpuDrawsOnTheHostUnlessItHasACarveOut) {
  for (const bool has_carve_out : {false, true}) {
    DeviceInfo info{.kind = DeviceKind::IntegratedGpu, .memory = 1 << 30, .has_carve_out = has_carve_out};
    EXPECT_EQ(draws_on_host(info), !has_carve_out);
    info.kind = DeviceKind::DiscreteGpu;
    EXPECT_FALSE(draws_on_host(info));
  }
}

}  // namespace
}  // namespace trivet::test
