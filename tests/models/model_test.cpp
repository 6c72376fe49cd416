// What a model file must be, and how its settings are read.
#include <cmath>

#include "fixtures/evaluation.h"
#include "fixtures/tiny_model.h"
#include "models/blocks/rope.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

using Entries = std::vector<std::pair<std::string, Metadata::Value>>;

Model with_settings(const Entries& settings) {
  ModelFile file = tiny_model({.layers = 1});
  for (const auto& [key, value] : settings) file.metadata.set("llama." + key, value);
  return Model(file);
}

RopeTable rope_of(const ModelFile& file) {
  Settings settings(file, "llama");
  return *read_rope({settings, read_hyperparameters(settings), {}}, ModelShape().head_size);
}

RopeTable rope_with(const Entries& settings) { return rope_of(with_settings(settings).file()); }

TEST(Model, NamesAnUnknownArchitectureAndTheKnownOnes) {
  EXPECT_THAT([] { Model(tiny_model({.architecture = "mamba"})); },
              fails_with("'mamba'", "llama, qwen2, qwen3"));
}

TEST(Model, NamesASettingThatIsWrongOrWouldBeIgnored) {
  const Entries refused{{"block_count", int64_t{0}},
                        {"embedding_length", int64_t{1} << 40},
                        {"feed_forward_length", std::vector<int64_t>{}},
                        {"attention.head_count", int64_t{-6}},
                        {"attention.head_count_kv", int64_t{4}},
                        {"attention.key_length", int64_t{33}},
                        {"attention.key_length", int64_t{514}},
                        {"attention.value_length", int64_t{16}},
                        {"attention.layer_norm_rms_epsilon", std::nan("")},
                        {"attention.causal", false},
                        {"attention.sliding_window_pattern", int64_t{2}},
                        {"attention.max_alibi_bias", 8.0},
                        {"final_logit_softcapping", 30.0},
                        {"expert_count", int64_t{-8}},
                        {"attention.head_dim", int64_t{7}},
                        {"attention.rope_pattern", std::vector<int64_t>{0}},
                        {"logit_scale", 0.0},
                        {"unheard_of", false},
                        {"unheard_of", int64_t{0}},
                        {"rope.freq_base", 0.0},
                        {"rope.dimension_count", int64_t{34}},
                        {"rope.freq_base", -1.0},
                        {"rope.scaling.type", std::string("longrope")}};
  for (const auto& setting : refused) {
    EXPECT_THAT([&] { with_settings({setting}); }, fails_with("llama." + setting.first));
  }
}

TEST(Model, AcceptsSettingsThatChangeNothing) {
  EXPECT_NO_THROW(with_settings({{"vocab_size", int64_t{301}},
                                 {"expert_count", int64_t{0}},
                                 {"expert_used_count", int64_t{0}},
                                 {"feed_forward_length", std::vector<int64_t>{96}},
                                 {"attention.layer_norm_epsilon", 1e-5},
                                 {"attention.rope_pattern", std::vector<int64_t>{1}},
                                 {"embedding_length_out", int64_t{64}},
                                 {"logit_scale", 1.0},
                                 {"nextn_predict_layers", int64_t{0}},
                                 {"rope.mrope_section", std::vector<int64_t>{4, 6, 6}},
                                 {"rope.scaling.finetuned", false},
                                 {"rope.scaling.yarn_truncate", false},
                                 {"attention.clamp_kqv", 0.0},
                                 {"rope.scaling.factor", 0.0}}));
}

TEST(Model, NamesATensorThatIsMissingMisshapenOrUnused) {
  const auto with_vector = [](const std::string& name, size_t size) {
    ModelFile file = tiny_model();
    set_vector(file, name, std::vector<float>(size, 1));
    return [file] { Model{file}; };
  };
  EXPECT_THAT(with_vector("blk.1.ffn_norm.weight", 63), fails_with("blk.1.ffn_norm.weight", "[63]", "[64]"));
  EXPECT_THAT(with_vector("blk.2.attn_k.weight", 64), fails_with("blk.2.attn_k.weight", "[64, 64]"));
  EXPECT_THAT(with_vector("blk.0.attn_v.bias", 65), fails_with("blk.0.attn_v.bias"));
  EXPECT_THAT(with_vector("rope_freqs.weight", 15), fails_with("rope_freqs.weight", "16 numbers"));
  EXPECT_THAT(with_vector("blk.0.ffn_up.bias", 96), fails_with("blk.0.ffn_up.bias", "not supported"));
  EXPECT_THAT(with_vector("blk.3.attn_norm.weight", 64), fails_with("blk.3.attn_norm.weight"));
  EXPECT_THAT(with_vector("blk.0.ffn_up_exps.weight", 64),
              fails_with("ffn_up_exps", "not supported in a llama"));
  EXPECT_THAT([] { with_settings({{"block_count", int64_t{2}}}); }, fails_with("blk.1.attn_output.weight"));
}

TEST(Model, RefusesRopeDivisorsThatItWouldNotRead) {
  ModelFile file = tiny_model({.architecture = "deepseek4", .kv_heads = 1});
  EXPECT_NO_THROW(Model{file});
  set_vector(file, "rope_freqs.weight", std::vector<float>(8, 2));
  EXPECT_THAT([&] { Model{file}; }, fails_with("rope_freqs.weight", "not supported"));
}

TEST(Model, ScalesRotationsLinearlyAndByDivisors) {
  ModelFile file = tiny_model();
  file.metadata.set("llama.rope.scaling.factor", 2.0);
  file.metadata.set("llama.rope.dimension_count", int64_t{4});
  set_vector(file, "rope_freqs.weight", {1, 8});
  EXPECT_THAT(rope_of(file).frequencies, testing::ElementsAre(0.5F, testing::FloatEq(0.01F / 16)));
}

TEST(Model, YarnKeepsFastPairsAndSlowsSlowOnes) {
  const RopeTable plain = rope_with({});
  const RopeTable yarn = rope_with({{"rope.scaling.type", std::string("yarn")},
                                    {"rope.scaling.factor", 4.0},
                                    {"rope.scaling.original_context_length", int64_t{2048}}});
  // Over 2048 positions, pair 4.03 turns 32 times and pair 10.05 once, so the ramp runs from 4 to 11.
  for (const auto& [pair, ratio] : {std::pair{0, 1.0}, {4, 1.0}, {5, 1 - 0.75 / 7}, {11, 0.25}, {15, 0.25}}) {
    EXPECT_NEAR(yarn.frequencies[pair] / plain.frequencies[pair], ratio, 1e-6) << pair;
  }
  EXPECT_NEAR(yarn.magnitude, 1.138629, 1e-6);
}

RopeTable yarn_with(const std::string& key, double value) {
  return rope_with({{"rope.scaling.type", std::string("yarn")},
                    {"rope.scaling.factor", 4.0},
                    {"rope.scaling." + key, value}});
}

TEST(Model, YarnTakesItsMagnitudeFromTheFile) {
  EXPECT_FLOAT_EQ(yarn_with("yarn_attn_factor", 0.9).magnitude, 0.9F);
  EXPECT_FLOAT_EQ(yarn_with("yarn_log_multiplier", 1).magnitude, 1);
  EXPECT_NEAR(yarn_with("yarn_log_multiplier", 0).magnitude, 1.138629, 1e-6);
  // vLLM's `attn_factor`, as DeepSeek-R1-0528-Qwen3-8B has it.
  EXPECT_NEAR(yarn_with("yarn_attn_factor", 0.8782488562869419).magnitude, 1.138629, 1e-6);
}

TEST(Model, YarnWithoutExtrapolationSlowsEveryPair) {
  EXPECT_THAT(yarn_with("yarn_ext_factor", 0).frequencies,
              testing::Pointwise(testing::FloatEq(), rope_with({{"rope.scaling.factor", 4.0}}).frequencies));
}

TEST(Model, RecordsWhatItsBlocksNeed) {
  using enum TensorType;
  using testing::ElementsAre;
  const ModelNeeds hybrid = Model(tiny_model({.architecture = "qwen35", .type = Q8_0, .tied = true})).needs();
  EXPECT_THAT(hybrid.formats, ElementsAre(Q8_0));
  EXPECT_THAT(hybrid.op_families, ElementsAre(OpFamily::Recurrent));
  EXPECT_THAT(hybrid.head_sizes, ElementsAre(32));
  EXPECT_TRUE(hybrid.has_only_tied_table);
  EXPECT_FALSE(hybrid.has_routed_experts);

  const ModelNeeds mixture = Model(tiny_model({.architecture = "gpt-oss", .type = Q4_0})).needs();
  EXPECT_THAT(mixture.expert_formats, ElementsAre(Q4_0));
  EXPECT_EQ(mixture.window, 24);
  EXPECT_FALSE(mixture.has_only_tied_table);

  const ModelNeeds compressed = Model(tiny_model({.architecture = "deepseek4", .kv_heads = 1})).needs();
  EXPECT_THAT(compressed.op_families, ElementsAre(OpFamily::HyperConnections, OpFamily::CompressedAttention));
  EXPECT_THAT(compressed.head_sizes, testing::IsEmpty());
}

TEST(Model, ATokenReadsOnlyItsOwnExpertsAndNoneOfAnUntiedEmbedding) {
  const ModelShape shape{.architecture = "gpt-oss"};
  const Model model(tiny_model(shape));
  // Two of four experts are chosen.
  const int unchosen = shape.layers * 2 * 3 * shape.width * shape.feed_forward_width;
  const auto read = static_cast<double>(model.parameter_count()) - unchosen - shape.vocabulary * shape.width;
  EXPECT_EQ(model.needs().weights_per_token, read);
  EXPECT_EQ(model.needs().bytes_per_token, sizeof(float) * read);
}

TEST(Model, ASlidingWindowHidesEarlierTokens) {
  Engine engine(with_settings({{"attention.sliding_window", int64_t{4}}}), cpu(), cpu(), {});
  std::vector<Token> tokens = random_tokens(5);
  const std::vector<float> before = logits_of(engine, tokens);
  ++tokens[0];
  const std::vector<float> after = logits_of(engine, tokens);
  const auto row = [](const std::vector<float>& logits, size_t index) {
    return std::span(logits).subspan(index * 301, 301);
  };
  EXPECT_FALSE(same_bits(row(after, 3), row(before, 3)));
  EXPECT_TRUE(same_bits(row(after, 4), row(before, 4)));
}

}  // namespace
}  // namespace trivet::test
