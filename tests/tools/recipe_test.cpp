#include "tools/quantize/recipe.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace trivet {
namespace {

using enum TensorType;

ModelFile model_of(int64_t layers) {
  ModelFile model;
  model.metadata.set("general.architecture", "llama");
  model.metadata.set("llama.block_count", layers);
  model.metadata.set("llama.attention.head_count", int64_t{64});
  model.metadata.set("llama.attention.head_count_kv", int64_t{8});
  return model;
}

TensorType type_for(std::string_view recipe, std::string name, int64_t columns = 256,
                    const ModelFile& model = model_of(16)) {
  return find_recipe(recipe)->type_for({.name = std::move(name), .shape = {columns, 8}}, model);
}

TEST(Recipe, Q4KMSpendsMoreOnOuterLayersAndEveryThird) {
  for (const std::string matrix : {".attn_v.weight", ".attn_qkv_gate.weight", ".ffn_down.weight"}) {
    std::vector<int> wide;
    for (int layer = 0; layer < 16; ++layer) {
      if (type_for("Q4_K_M", "blk." + std::to_string(layer) + matrix) == Q6_K) wide.push_back(layer);
    }
    EXPECT_THAT(wide, testing::ElementsAre(0, 1, 4, 7, 10, 13, 14, 15));
  }
  EXPECT_EQ(type_for("q4_k_m", "blk.0.attn_q.weight"), Q4_K);
  EXPECT_EQ(type_for("Q4_K_M", "blk.10.attn_v.weight", 256, model_of(80)), Q5_K);
}

TEST(Recipe, Q4KMHasTheMixOfPublishedFilesAtAnyDepth) {
  // The bits of each layer's value matrix.
  for (const std::string_view expected :
       {"6", "46", "4464466", "64464466", "644644666", "6644644644644644644666",
        "6664464464464464464464466666", "666446446446446446446446446666", "66664464464464464464464464466666",
        "666644644644644644644644644644666666",
        "6666666446446446446446446446446446446446446446446446466666666",
        "66666666665565565565565565565565565565565565565565565565565565565565566666666666"}) {
    const ModelFile model = model_of(std::ssize(expected));
    std::string bits;
    for (size_t layer = 0; layer < expected.size(); ++layer)
      bits += type_info(type_for("Q4_K_M", "blk." + std::to_string(layer) + ".attn_v.weight", 256, model))
                  .name[1];
    EXPECT_EQ(bits, expected);
  }
}

TEST(Recipe, ATiedEmbeddingIsTreatedAsTheOutput) {
  ModelFile untied = model_of(16);
  untied.tensors.push_back({.name = "output.weight"});
  EXPECT_EQ(type_for("Q4_0", "token_embd.weight"), Q6_K);
  EXPECT_EQ(type_for("Q4_0", "token_embd.weight", 256, untied), Q4_0);
  EXPECT_EQ(type_for("Q4_0", "output.weight", 256, untied), Q6_K);
}

TEST(Recipe, AwkwardRowsFallBack) {
  EXPECT_EQ(type_for("Q4_K_M", "blk.2.ffn_up.weight", 576), Q5_0);
  EXPECT_EQ(type_for("Q4_K_M", "output.weight", 576), Q8_0);
  EXPECT_EQ(type_for("Q6_K", "blk.2.ffn_up.weight", 576), Q8_0);
  EXPECT_EQ(type_for("Q4_K_M", "blk.2.ffn_up.weight", 40), F16);
}

TEST(Recipe, IQ4SpendsMoreOnSharedValuesAndTheFirstLayers) {
  EXPECT_EQ(type_for("IQ4_XS", "blk.9.attn_v.weight"), Q5_K);
  EXPECT_EQ(type_for("IQ4_XS", "blk.1.ffn_down.weight"), Q5_K);
  EXPECT_EQ(type_for("IQ4_XS", "blk.2.ffn_down.weight"), IQ4_XS);
  EXPECT_EQ(type_for("IQ4_XS", "blk.1.ffn_down.weight", 576), Q5_1);
  EXPECT_EQ(type_for("IQ4_XS", "blk.2.ffn_down.weight", 576), IQ4_NL);
}

TEST(Recipe, SmallTensorsThatSteerTheModelAreF32) {
  for (const char* name : {"attn_q_norm.weight", "ffn_gate_inp.weight", "ssm_conv1d.weight",
                           "hc_attn_fn.weight", "attn_compressor_ape.weight", "ffn_up_exps.bias"}) {
    const Tensor tensor{.name = std::string("blk.0.") + name, .type = BF16, .shape = {256, 8}};
    EXPECT_EQ(find_recipe("Q8_0")->type_for(tensor, model_of(16)), F32) << name;
  }
}

TEST(Recipe, FormatsThatNeedAnImportanceMatrixHaveNone) { EXPECT_EQ(find_recipe("IQ2_XS"), nullptr); }

}  // namespace
}  // namespace trivet
