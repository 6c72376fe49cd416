// Models on two to four virtual devices, against the first of them alone.
#include <algorithm>

#include "device/registry.h"
#include "fixtures/evaluation.h"
#include "fixtures/tiny_model.h"
#include "models/weights/shard.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

/// Never destroyed, because a GPU runtime's own statics would be gone by then.
DeviceRegistry& fourfold_registry() {
  static auto* const registry = new DeviceRegistry;
  registry->options().virtual_devices = 4;
  return *registry;
}

/// The same weights as F32. On the CPU they give what a quantized model would without its 8-bit activations.
ModelFile as_floats(ModelFile file) {
  for (Tensor& tensor : file.tensors) {
    const auto floats = std::make_shared<const std::vector<float>>(tensor.to_floats());
    tensor.type = TensorType::F32;
    tensor.data = std::as_bytes(std::span(*floats));
    file.storage.push_back(floats);
  }
  return file;
}

class SplitTest : public DeviceTest {
 protected:
  Hardware on(const std::vector<int>& numbers) {
    const std::string backend = GetParam().substr(0, GetParam().find_first_of("0123456789"));
    Hardware hardware{.cpu = &cpu()};
    for (const int number : numbers) {
      hardware.devices.push_back(
          backend == "CPU" ? &cpu() : &fourfold_registry().find(backend + std::to_string(number)));
    }
    return hardware;
  }

  /// Steps of 12, 12, 12 and 1 tokens: enough to fill a pipeline, and the last is a decode step.
  static EngineOptions split(SplitMode mode, std::vector<float> weights = {}) {
    return {.micro_batch = 12,
            .many_logits = true,
            .threads = 1,
            .split = mode,
            .tensor_split = std::move(weights)};
  }

  std::vector<float> logits_on(const Model& model, const std::vector<int>& numbers,
                               const EngineOptions& options) {
    Engine engine(model, on(numbers), options);
    EXPECT_EQ(engine.plan().stages.size(), numbers.size());
    return logits_of(engine, tokens_);
  }

  const std::vector<Token> tokens_ = random_tokens(37);
};

TEST_P(SplitTest, AnyDeviceAndAnyLayerSplitGiveTheBitsOfTheFirstDevice) {
  const Model model(
      tiny_model({.layers = 31, .feed_forward_width = 32, .heads = 2, .kv_heads = 1, .tied = true}));
  const std::vector<float> expected = logits_on(model, {0}, split(SplitMode::Layer));
  const std::vector<std::pair<std::vector<int>, std::vector<float>>> cases{
      {{1}, {}},         {{2}, {}},         {{3}, {}},       {{0, 1}, {}},           {{0, 1}, {30, 1}},
      {{1, 0}, {30, 1}}, {{0, 1}, {1, 30}}, {{0, 1, 2}, {}}, {{2, 1, 0}, {1, 5, 2}}, {{0, 1, 2, 3}, {}},
      {{3, 2, 1, 0}, {}}};
  for (const auto& [numbers, weights] : cases) {
    EXPECT_TRUE(same_bits(logits_on(model, numbers, split(SplitMode::Layer, weights)), expected))
        << testing::PrintToString(numbers) << " by " << testing::PrintToString(weights);
  }
}

TEST_P(SplitTest, TheRouteAndTheChecksumsChangeNoBit) {
  const Model model(tiny_model());
  for (const SplitMode mode : {SplitMode::Layer, SplitMode::Row}) {
    EngineOptions options = split(mode);
    const std::vector<float> expected = logits_on(model, {0, 1}, options);
    options.peer_copies = false;
    EXPECT_TRUE(same_bits(logits_on(model, {0, 1}, options), expected));
    options.link_checksums = false;
    EXPECT_TRUE(same_bits(logits_on(model, {0, 1}, options), expected));
    options.peer_copies = true;
    EXPECT_TRUE(same_bits(logits_on(model, {0, 1}, options), expected));
  }
}

TEST_P(SplitTest, ARowSplitRepeatsAndIsAsExactAsOneDevice) {
  // Six heads on two KV heads, with biases: with three or four devices, some share a KV head.
  const ModelFile file =
      tiny_model({.architecture = "qwen2", .type = TensorType::Q8_0, .feed_forward_width = 160});
  const Model model(file);
  Engine exact_engine(Model(as_floats(file)), cpu(), cpu(), {.many_logits = true});
  const std::vector<float> exact = logits_of(exact_engine, tokens_);
  const double error_alone = relative_error(logits_on(model, {0}, split(SplitMode::Row)), exact);

  const std::vector<std::pair<std::vector<int>, std::vector<float>>> cases{
      {{0, 1}, {}}, {{1, 0}, {30, 1}}, {{0, 1, 2}, {}}, {{2, 1, 0}, {1, 5, 2}}, {{0, 1, 2, 3}, {}}};
  for (const auto& [numbers, weights] : cases) {
    SCOPED_TRACE(testing::PrintToString(numbers));
    const std::vector<float> logits = logits_on(model, numbers, split(SplitMode::Row, weights));
    EXPECT_TRUE(same_bits(logits_on(model, numbers, split(SplitMode::Row, weights)), logits));
    // The roundings are other ones of the same size, and their total varies by some percent over 37 tokens.
    EXPECT_LT(relative_error(logits, exact), 1.2 * error_alone);
  }
}

TEST_P(SplitTest, TheCpuMayTakeLayersBeforeOrAmongTheDevices) {
  const Model model(tiny_model());
  const std::vector<float> expected = logits_on(model, {0}, split(SplitMode::Layer));
  Hardware mixed = on({1, 0});
  mixed.devices.insert(mixed.devices.begin() + 1, &cpu());
  Engine among(model, mixed, split(SplitMode::Layer, {1, 1, 1}));
  EXPECT_EQ(among.plan().stages.at(1).budget.name, "CPU");
  EXPECT_LT(relative_error(logits_of(among, tokens_), expected), kFloatError);

  EngineOptions options = split(SplitMode::Row);
  options.gpu_layers = 2;
  Engine before(model, on({0, 1}), options);
  EXPECT_LT(relative_error(logits_of(before, tokens_), expected), kFloatError);
}

TRIVET_ON_EVERY_DEVICE(SplitTest);

TEST(Shard, GivesEveryHeadToOneDeviceWithItsKvHead) {
  for (const std::vector<float>& weights : std::vector<std::vector<float>>{
           {1}, {1, 1}, {30, 1}, {1, 5, 2}, {1, 1, 1, 1}, std::vector<float>(7, 1)}) {
    for (const auto& [heads, kv_heads, granule] :
         {std::array{32, 8, 2}, {16, 2, 1}, {24, 8, 2}, {9, 3, 1}, {7, 1, 1}, {6, 2, 2}}) {
      int next = 0;
      for (Shard shard{0, weights}; shard.index < std::ssize(weights); ++shard.index) {
        const HeadShard own = shard.of_heads(heads, kv_heads, granule);
        if (own.heads.count == 0) continue;
        ASSERT_EQ(own.heads.first, next);
        ASSERT_EQ(own.heads.count % granule, 0);
        ASSERT_EQ(own.heads.count % own.kv_heads.count, 0);
        for (int head = 0; head < own.heads.count; ++head, ++next) {
          EXPECT_EQ(own.kv_heads.first + head / (own.heads.count / own.kv_heads.count),
                    next / (heads / kv_heads));
        }
      }
      EXPECT_EQ(next, heads);
    }
  }
}

}  // namespace
}  // namespace trivet::test
