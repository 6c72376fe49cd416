// Engines whose experts are in host memory, against the same model with all of them on the device.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <new>

#include "base/os/environment.h"
#include "engine/experts/speed_estimate.h"
#include "engine/plan/fit.h"
#include "fixtures/test_cards.h"
#include "fixtures/tiny_model.h"
#include "self_check/harness/random.h"
#include "self_check/kernel_cache.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

constexpr int kRoutedExperts = 16;
/// In one layer, and in all three. Each matrix has a bias.
constexpr uint64_t kExpertBytes = sizeof(float) * (3 * 64 * 96 + 96 + 96 + 64);
constexpr uint64_t kSlotBytes = 3 * kExpertBytes;
/// More than the CPU takes a share of, which is 32 tokens for each expert.
constexpr int kLargeStep = 260;

/// A token's embedding names its two experts so clearly that no rounding can change them. Tokens below 16
/// take neighbours, and each layer numbers the experts in another way.
ModelFile routed_by_token(ModelShape shape = {}) {
  shape.architecture = "gpt-oss";
  shape.context = 512;
  shape.experts = kRoutedExperts;
  ModelFile file = tiny_model(shape);
  const auto set_rows = [&](const std::string& name, const std::vector<float>& values) {
    set_vector(file, name, values);
    file.tensors.back().shape = {shape.width, std::ssize(values) / shape.width};
  };
  std::vector<float> embeddings = Random().rows(shape.vocabulary, shape.width);
  for (int token = 0; token < shape.vocabulary; ++token) {
    const int other = token + 1 + token / kRoutedExperts % (kRoutedExperts - 1);
    for (const int expert : {token, other}) embeddings[token * shape.width + expert % kRoutedExperts] = 25;
  }
  set_rows("token_embd.weight", embeddings);
  for (int layer = 0; layer < shape.layers; ++layer) {
    const std::string block = "blk." + std::to_string(layer);
    std::vector<float> router(size_t{kRoutedExperts} * shape.width);
    for (int expert = 0; expert < kRoutedExperts; ++expert)
      router[expert * shape.width + (expert + 5 * layer) % kRoutedExperts] = 0.2F;
    set_rows(block + ".ffn_gate_inp.weight", router);
    set_vector(file, block + ".ffn_gate_inp.bias", std::vector<float>(kRoutedExperts));
  }
  return file;
}

const Model& routed_model() {
  static const Model model(routed_by_token());
  return model;
}

EngineOptions resident_options() { return {.context = 512, .micro_batch = kLargeStep, .sequences = 3}; }

EngineOptions offload_options(int slots, std::optional<double> bus_share) {
  EngineOptions options = resident_options();
  options.host_expert_layers = 3;
  // Each array is padded a little.
  options.expert_cache_bytes = slots * kSlotBytes + 4 * kKiB;
  options.expert_bus_share = bus_share;
  return options;
}

/// The last logits of a large step and of a small one, and then those of decode steps, alone and in batches.
/// One call is cancelled on the way.
std::vector<std::vector<float>> logits_of_a_session(Engine& engine) {
  std::vector<std::vector<float>> rows;
  const auto keep = [&](const Prediction& next) {
    rows.emplace_back(next.logits.begin(), next.logits.end());
  };
  std::array sequences{engine.start_sequence(), engine.start_sequence(), engine.start_sequence()};
  engine.evaluate({sequences.data(), random_tokens(kLargeStep), 3}, kAllLogits, keep);
  EXPECT_THAT(
      [&] {
        engine.evaluate({&sequences[2], random_tokens(7, 3), 1}, kAllLogits,
                        [](const Prediction&) { throw Error("cancelled"); });
      },
      fails_with("cancelled"));
  engine.evaluate({&sequences[1], random_tokens(21, 2), 3}, kAllLogits, keep);
  for (int step = 0; step < 12; ++step) {
    const std::vector<Token> tokens = random_tokens(3, 10 + step);
    std::vector<TokenRun> runs;
    for (int i = 0; i <= step % 3; ++i) runs.push_back({&sequences[i], {&tokens[i], 1}, 1});
    engine.evaluate(runs, kAllLogits, keep);
  }
  return rows;
}

double worst_error(const std::vector<std::vector<float>>& actual,
                   const std::vector<std::vector<float>>& expected) {
  EXPECT_EQ(actual.size(), expected.size());
  double worst = 0;
  for (size_t row = 0; row < actual.size(); ++row)
    worst = std::max(worst, relative_error(actual[row], expected.at(row)));
  return worst;
}

const std::vector<std::vector<float>>& resident_logits() {
  static const std::vector<std::vector<float>> logits = [] {
    Engine engine(routed_model(), cpu(), cpu(), resident_options());
    return logits_of_a_session(engine);
  }();
  return logits;
}

/// While it lives, measured costs go to an empty folder, which no other test program writes.
class OwnKernelCache {
 public:
  explicit OwnKernelCache(bool is_writable = true) {
    setenv(kVariable, is_writable ? folder_.c_str() : "/dev/null/cache", 1);
  }
  ~OwnKernelCache() {
    earlier_ ? setenv(kVariable, earlier_->c_str(), 1) : unsetenv(kVariable);
    std::filesystem::remove_all(folder_);
  }

 private:
  static constexpr const char* kVariable = "XDG_CACHE_HOME";

  std::optional<std::string> earlier_ = environment_variable(kVariable);
  std::string folder_ = testing::TempDir() + "expert-costs-" + std::to_string(getpid());
};

class OffloadTest : public DeviceTest {};

TEST_P(OffloadTest, EitherSideGivesTheLogitsOfResidentExperts) {
  for (const auto& [slots, share] : {std::pair(0, 0.5), {4, 0.0}, {4, 1.0}, {9, 0.5}}) {
    SCOPED_TRACE(testing::Message() << slots << " slots, bus share " << share);
    // A GPU's own streams overlap as they will in use. The CPU needs a disguise to offload at all.
    FaultyDevice disguised(device());
    Device& gpu = device().info().kind == DeviceKind::Cpu ? disguised : device();
    Engine engine(routed_model(), gpu, cpu(), offload_options(slots, share));
    EXPECT_LT(worst_error(logits_of_a_session(engine), resident_logits()), kFloatError);

    const ExpertCounts& counts = engine.expert_counts();
    EXPECT_EQ(counts.total(), 24U * 2 * 3) << "decoded tokens, times choices, times layers";
    EXPECT_EQ(counts.hits > 0, slots > 0);
    EXPECT_EQ(counts.copied > 0, share > 0);
    EXPECT_EQ(counts.on_cpu > 0, share < 1);
  }
}

TEST_P(OffloadTest, ADenseNetworkGivesTheLogitsOfResidentWeights) {
  // Gemma 3 has a norm after the network, and another activation.
  const Model model(tiny_model({.architecture = "gemma3", .context = 512}));
  Engine resident(model, cpu(), cpu(), resident_options());
  const std::vector<std::vector<float>> expected = logits_of_a_session(resident);
  for (const double share : {0.0, 0.5, 1.0}) {
    FaultyDevice disguised(device());
    EngineOptions options = resident_options();
    options.host_feed_forward_layers = 2;
    options.expert_bus_share = share;
    Engine engine(model, device().info().kind == DeviceKind::Cpu ? disguised : device(), cpu(), options);
    EXPECT_EQ(engine.plan().sum(&MemoryUse::host_experts), sizeof(float) * 2 * 3 * 64 * 96);
    EXPECT_LT(worst_error(logits_of_a_session(engine), expected), kFloatError) << "bus share " << share;
  }
}

/// Gives the down matrices of the last layer another format, as Q4_K_M files do.
ModelFile with_q6_k_down(ModelFile file, const std::string& name) {
  Tensor& down = *std::ranges::find(file.tensors, name, &Tensor::name);
  const auto stored = std::make_shared<const StoredMatrix>(
      Random(5).matrix(TensorType::Q6_K, static_cast<int>(down.rows()), static_cast<int>(down.shape[0])));
  down.type = TensorType::Q6_K;
  down.data = stored->bytes;
  file.storage.push_back(stored);
  return file;
}

TEST_P(OffloadTest, QuantizedWeightsGiveTheLogitsOfResidentOnes) {
  // Each side rounds activations to 8 bits in its own way. A matrix at a wrong offset gives an error near 1.
  constexpr double kRoundedError = 0.05;
  const ModelShape shape{.type = TensorType::Q4_K,
                         .layers = 2,
                         .width = 256,
                         .feed_forward_width = 512,
                         .heads = 8,
                         .context = 512};
  const Model mixture(with_q6_k_down(routed_by_token(shape), "blk.1.ffn_down_exps.weight"));
  const Model dense(with_q6_k_down(tiny_model(shape), "blk.1.ffn_down.weight"));
  const std::vector<Token> tokens = random_tokens(12);
  for (const Model* model : {&mixture, &dense}) {
    EngineOptions options{.context = 32, .micro_batch = 1, .expert_bus_share = 0.5};
    Engine resident(*model, cpu(), cpu(), options);
    if (model == &mixture) {
      options.host_expert_layers = 2;
      options.expert_cache_bytes = 3 * kMiB;
    } else {
      options.host_feed_forward_layers = 2;
    }
    FaultyDevice disguised(device());
    Engine engine(*model, device().info().kind == DeviceKind::Cpu ? disguised : device(), cpu(), options);
    ASSERT_TRUE(engine.plan().head().runs_offloaded_experts());
    EXPECT_LT(relative_error(logits_of(engine, tokens), logits_of(resident, tokens)), kRoundedError);
    const ExpertCounts& counts = engine.expert_counts();
    EXPECT_EQ(counts.hits > 0 && counts.copied > 0 && counts.on_cpu > 0, model == &mixture);
  }
}

TRIVET_ON_EVERY_DEVICE(OffloadTest);

/// The logits and counts of an engine that is not told the bus's share.
std::pair<std::vector<std::vector<float>>, ExpertCounts> session_with_own_costs(FaultyDevice& gpu) {
  Engine engine(routed_model(), gpu, cpu(), offload_options(8, std::nullopt));
  std::vector<std::vector<float>> logits = logits_of_a_session(engine);
  return {std::move(logits), engine.expert_counts()};
}

void replace_stored_costs(const Device& gpu, const ExpertCosts& costs) {
  const KernelCache cache(gpu);
  KernelRecord record = cache.load();
  ASSERT_EQ(record.expert_costs.size(), 1U);
  record.expert_costs.begin()->second = costs;
  cache.save(record);
}

TEST(Offload, StoredCostsDecideEveryLaterRun) {
  const OwnKernelCache own;
  FaultyDevice gpu(cpu());
  const std::vector<std::vector<float>> first = session_with_own_costs(gpu).first;
  EXPECT_LT(worst_error(first, resident_logits()), kFloatError);
  EXPECT_EQ(session_with_own_costs(gpu).first, first);
  for (const bool is_bus_slow : {false, true}) {
    replace_stored_costs(gpu, {.copy = is_bus_slow ? 1e9 : 1e-9});
    const ExpertCounts counts = session_with_own_costs(gpu).second;
    EXPECT_EQ(counts.copied > 0, !is_bus_slow);
    EXPECT_EQ(counts.on_cpu > 0, is_bus_slow);
  }
}

TEST(Offload, CostsThatCannotBeStoredGiveWayToTheDefaults) {
  FaultyDevice gpu(cpu());
  const OwnKernelCache own;
  session_with_own_costs(gpu);
  replace_stored_costs(gpu, {});
  const auto expected = session_with_own_costs(gpu);

  const OwnKernelCache unwritable(/*is_writable=*/false);
  testing::internal::CaptureStderr();
  const auto found = session_with_own_costs(gpu);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("are assumed"));
  EXPECT_EQ(found.first, expected.first);
  EXPECT_EQ(found.second.copied, expected.second.copied);
}

TEST(Offload, NoFailedCopyLeavesAWrongExpertInTheCache) {
  // With 4 slots the token's two misses are streamed and then cached. With 8 they go straight to slots.
  const std::vector<Token> token{12};
  Engine resident(routed_model(), cpu(), cpu(), resident_options());
  const std::vector<float> expected = logits_of(resident, token);
  for (const int slots : {4, 8}) {
    for (int copy = 1;; ++copy) {
      FaultyDevice gpu(cpu());
      EngineOptions options = offload_options(slots, 1);
      options.micro_batch = 1;
      Engine engine(routed_model(), gpu, cpu(), options);
      gpu.faults.copies_until_failure = copy;
      try {
        logits_of(engine, token);
        EXPECT_GT(copy, 24) << "at least two layers copy two experts of six arrays";
        break;
      } catch (const std::bad_alloc&) {
        ASSERT_LT(relative_error(logits_of(engine, token), expected), kFloatError)
            << slots << " slots, copy " << copy;
      }
    }
  }
}

TEST(Offload, AFailureOnTheSecondStreamIsReportedAndLeavesNoTrace) {
  const std::vector<Token> token{12};
  FaultyDevice gpu(cpu());
  Engine engine(routed_model(), gpu, cpu(), offload_options(4, 1));
  gpu.faults.failing_side_copies = 1;
  EXPECT_THAT([&] { logits_of(engine, token); }, fails_with("a copy failed"));
  Engine resident(routed_model(), cpu(), cpu(), resident_options());
  EXPECT_LT(relative_error(logits_of(engine, token), logits_of(resident, token)), kFloatError);
}

TEST(Offload, PaddingRowsChooseNoExperts) {
  constexpr int kSequences = 9;
  const std::vector<Token> tokens = random_tokens(kSequences);
  const auto decode = [&](Engine& engine) {
    std::vector<Sequence> sequences;
    sequences.reserve(kSequences);
    std::vector<TokenRun> runs;
    runs.reserve(kSequences);
    for (const Token& token : tokens)
      runs.push_back({&sequences.emplace_back(engine.start_sequence()), {&token, 1}, 1});
    std::vector<std::vector<float>> rows;
    engine.evaluate(runs, kAllLogits, [&](const Prediction& next) {
      rows.emplace_back(next.logits.begin(), next.logits.end());
    });
    return rows;
  };
  EngineOptions options = offload_options(4, 0.5);
  options.sequences = 16;
  FaultyDevice gpu(cpu());
  Engine engine(routed_model(), gpu, cpu(), options);
  Engine resident(routed_model(), cpu(), cpu(), {.context = 512, .sequences = 16});
  EXPECT_LT(worst_error(decode(engine), decode(resident)), kFloatError);
  EXPECT_EQ(engine.expert_counts().total(), kSequences * 2U * 3);
}

TEST(Offload, TheEstimateFollowsTheStoredCosts) {
  const OwnKernelCache own;
  FaultyDevice gpu(cpu());
  const KernelCache cache(gpu);
  const auto estimate = [&](int slots, std::optional<double> bus_share) {
    const EngineOptions options = offload_options(slots, bus_share);
    return estimate_decode_speed(
        routed_model(), fit(routed_model(), options, budget_of(gpu), budget_of(cpu())), cpu(), options);
  };
  EXPECT_EQ(estimate(0, std::nullopt), std::nullopt);

  const Engine measures(routed_model(), gpu, cpu(), offload_options(0, std::nullopt));
  KernelRecord record = cache.load();
  ASSERT_EQ(record.expert_costs.size(), 1U);
  // An expert takes a second on the bus and three on the CPU, beside which all else is nothing. A token
  // chooses six.
  record.expert_costs.begin()->second = {.copy = 1e9 / kExpertBytes, .read = 3e9 / kExpertBytes};
  cache.save(record);
  EXPECT_THAT(describe_stored_costs(routed_model(), measures.plan(), cpu(), offload_options(0, std::nullopt)),
              testing::ElementsAre(testing::HasSubstr("as measured for TEST0, the bus copies 0.0 GB/s")));
  EXPECT_NEAR(1 / estimate(0, 0).value(), 6 * 3, 0.01);
  EXPECT_NEAR(1 / estimate(0, 0.75).value(), 6 * 0.75, 0.01);
  // The bus is done with both of a layer's experts before the CPU would be with one.
  EXPECT_NEAR(1 / estimate(0, std::nullopt).value(), 6, 0.01);
  EXPECT_NEAR(1 / estimate(12, std::nullopt).value(), 1.5, 0.01);
}

TEST(Offload, WithoutStoredCostsTheEstimateHasTheCpuReadEveryMiss) {
  const OwnKernelCache own;
  FaultyDevice gpu(cpu());
  const EngineOptions options = offload_options(0, std::nullopt);
  const Plan plan = fit(routed_model(), options, budget_of(gpu), budget_of(cpu()));
  // The CPU reads an expert in two seconds, and a token chooses six.
  EXPECT_NEAR(
      1 / estimate_decode_speed(routed_model(), plan, cpu(), options, {.host = kExpertBytes / 2.0}).value(),
      6 * 2, 0.01);
}

TEST(Offload, AWrongExpertWouldShow) {
  ModelFile file = routed_by_token();
  const auto down = std::ranges::find(file.tensors, "blk.1.ffn_down_exps.bias", &Tensor::name);
  const std::vector<int64_t> shape = down->shape;
  set_vector(file, "blk.1.ffn_down_exps.bias", Random(9).normals(size_t{kRoutedExperts} * 64, 0.1F));
  file.tensors.back().shape = shape;
  Engine engine(Model(std::move(file)), cpu(), cpu(), resident_options());
  EXPECT_GT(worst_error(logits_of_a_session(engine), resident_logits()), 2 * kFloatError);
}

TEST(Offload, WorksInALayerSplitAndBesideLayersOnTheCpu) {
  TestCards cards(2);
  EngineOptions options = offload_options(6, 0.5);
  options.split = SplitMode::Layer;
  for (const int gpu_layers : {3, 2}) {
    options.gpu_layers = gpu_layers;
    Engine engine(routed_model(), cards.hardware(), options);
    EXPECT_LT(worst_error(logits_of_a_session(engine), resident_logits()), kFloatError);
    EXPECT_EQ(engine.expert_counts().total(), 24U * 2 * gpu_layers);
  }
}

TEST(Offload, CopiesAcrossTheBanksOfACappedDevice) {
  const Model model(tiny_model({.architecture = "gpt-oss", .experts = 256}));
  const std::vector<Token> tokens = random_tokens(8);
  Engine resident(model, cpu(), cpu(), {.micro_batch = 4});
  for (const double share : {0.0, 1.0}) {
    FaultyDevice capped(cpu(), {.max_allocation = 2 * kMiB});
    Engine engine(model, capped, cpu(),
                  {.micro_batch = 4, .host_expert_layers = 3, .expert_bus_share = share});
    ASSERT_GT(engine.plan().stages[0].use.host_expert_slabs.size(), 9U);
    EXPECT_LT(relative_error(logits_of(engine, tokens), logits_of(resident, tokens)), kFloatError);
  }
}

TEST(Offload, APromptCopiesEachUncachedExpertOnceAndWarmsTheCache) {
  FaultyDevice gpu(cpu());
  Engine engine(routed_model(), gpu, cpu(), offload_options(6, 0));
  const auto ignore = [](const Prediction&) {};
  Sequence sequence = engine.start_sequence();
  gpu.tally.uploaded_bytes = 0;
  engine.evaluate({&sequence, std::vector<Token>(kLargeStep, 9), 1}, kAllLogits, ignore);
  // In the first layer, the token's two. In the others, eight that are prefetched and at most two more.
  EXPECT_GE(gpu.tally.uploaded_bytes / kExpertBytes, 2U + 2 * 8);
  EXPECT_LE(gpu.tally.uploaded_bytes / kExpertBytes, 2U + 2 * 10);

  const int allocations = gpu.tally.allocations;
  gpu.tally.uploaded_bytes = 0;
  for (int i = 0; i < 5; ++i) logits_of(engine, sequence, std::vector<Token>{9});
  EXPECT_EQ(engine.expert_counts().hits, 5U * 2 * 3);
  EXPECT_LT(gpu.tally.uploaded_bytes, kExpertBytes);
  EXPECT_EQ(gpu.tally.allocations, allocations);
}

TEST(Offload, OnlyOffloadedLayersBreakTheRecording) {
  for (const int layers : {0, 2}) {
    FaultyDevice gpu(cpu());
    Engine engine(routed_model(), gpu, cpu(), {.host_expert_layers = layers, .expert_bus_share = 0});
    gpu.tally.recordings = 0;
    Sequence sequence = engine.start_sequence();
    for (const Token token : {1, 2, 3}) logits_of(engine, sequence, {&token, 1});
    EXPECT_EQ(gpu.tally.recordings, 1 + layers);
  }
}

TEST(Offload, ADeviceThatPinsLittleGetsFewerHostLayers) {
  const Model model(tiny_model({.architecture = "gpt-oss", .layers = 6, .experts = 64}));
  const EngineOptions options{.context = 32, .micro_batch = 8, .expert_bus_share = 0.5};
  const auto part_with = [&](uint64_t max_pinned) {
    FaultyDevice gpu(cpu(), {.memory = 26 * kMiB, .max_allocation = 2 * kMiB, .max_pinned = max_pinned});
    return Engine(model, gpu, cpu(), options).plan().stages.back().part;
  };
  const int ample = part_with(UINT64_MAX).host_expert_layers;
  const StagePart scarce = part_with(ample * 64 * kExpertBytes);
  EXPECT_EQ(scarce.host_expert_layers, ample / 2);
  EXPECT_EQ(scarce.layers, 6);
}

TEST(Offload, ExpertsThatCannotBePinnedAreCopiedFromPageableMemory) {
  const Model model(tiny_model({.architecture = "gpt-oss", .layers = 6, .experts = 64}));
  const std::vector<Token> tokens{1, 2, 3, 4, 5};
  const EngineOptions options{
      .context = 32, .micro_batch = 8, .host_expert_layers = 6, .expert_bus_share = 0.5};
  const auto logits_with = [&](uint64_t max_pinned, bool is_pageable) {
    FaultyDevice gpu(cpu(), {.max_allocation = 2 * kMiB, .max_pinned = max_pinned});
    Engine engine(model, gpu, cpu(), options);
    EXPECT_EQ(gpu.tally.pageable_bytes > 0, is_pageable);
    EXPECT_EQ(engine.plan().head().part.layers, 6);
    Sequence sequence = engine.start_sequence();
    return logits_of(engine, sequence, tokens);
  };
  EXPECT_EQ(logits_with(6 * kMiB, true), logits_with(UINT64_MAX, false));
}

}  // namespace
}  // namespace trivet::test
