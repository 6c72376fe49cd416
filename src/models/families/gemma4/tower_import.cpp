#include "models/families/gemma4/tower_import.h"

#include <algorithm>

#include "files/views/tensor_views.h"
#include "models/import/huggingface/config.h"
#include "models/vision/tower_settings.h"

namespace trivet::gemma4 {
namespace {

constexpr auto kLayeredTowerRenames = std::to_array<ModuleName>({
    {"embed_vision.embedding_projection", "mm.input_projection"},
    {"vision_tower.", "v."},
    {"patch_embedder.input_proj", "patch_embd"},
    {"patch_embedder.position_embedding_table", "position_embd.weight"},
    {"encoder.layers", "blk"},
    {".linear.", "."},
    {"input_layernorm", "ln1"},
    {"post_attention_layernorm", "attn_post_norm"},
    {"pre_feedforward_layernorm", "ln2"},
    {"post_feedforward_layernorm", "ffn_post_norm"},
    {"self_attn.o_proj", "attn_out"},
    {"self_attn.", "attn_"},
    {"mlp.", "ffn_"},
    {"_proj.", "."},
});

/// Checkpoints and transformers' classes group these tensors differently.
constexpr auto kUnifiedTowerRenames = std::to_array<ModuleName>({
    {"multimodal_embedder.", ""},
    {"embed_vision.", "v."},
    {"vision_embedder.", "v."},
    {"v.embedding_projection", "mm.input_projection"},
    {"patch_dense", "patch_embd"},
    {"patch_ln", "patch_norm."},
    {"pos_norm", "patch_norm.3"},
    {"pos_embedding", "position_embd.weight"},
});

void set_common_sizes(HfTower& tower) {
  const int64_t patch_side = read_size(tower.vision["patch_size"], 16);
  const int64_t merged_side = read_size(tower.vision["pooling_kernel_size"], 3);
  tower.set("patch_size", patch_side);
  tower.set(kMergedSideKey, merged_side);
  tower.set("attention.layer_norm_epsilon", read_positive(tower.vision["rms_norm_eps"], 1e-6));
  // In floating point, since the sizes have not been checked yet.
  const auto side = static_cast<double>(patch_side * merged_side);
  const double pixels = side * side * static_cast<double>(read_size(tower.processor["max_soft_tokens"], 280));
  tower.set("image_max_pixels", static_cast<int64_t>(std::min<double>(pixels, INT32_MAX)));
  if (tower.processor["do_normalize"].value_or(false)) return;
  tower.set("image_mean", 0.0);
  tower.set("image_std", 1.0);
}

/// transformers lists a patch's values pixel by pixel, and GGUF channel by channel.
void order_by_channel(ModelFile& file, std::string_view name) {
  Tensor& tensor = tensor_to_change(file, name);
  const int64_t pixels = std::max<int64_t>(tensor.columns() / Image::kChannels, 1);
  tensor = pick_columns(widen(tensor), tensor.columns() / Image::kChannels * Image::kChannels,
                        [=](int64_t column) { return column % pixels * Image::kChannels + column / pixels; });
}

}  // namespace

void import_layered_tower(HfTower& tower) {
  const JsonValue& vision = tower.vision;
  tower.require_tanh_gelu("hidden_activation");
  set_common_sizes(tower);
  tower.set("embedding_length", read_size(vision["hidden_size"], 768));
  tower.set("block_count", read_size(vision["num_hidden_layers"], 16));
  tower.set("attention.head_count", read_size(vision["num_attention_heads"], 12));
  tower.set("rope.freq_base", read_positive(vision["rope_parameters"]["rope_theta"], 100));
  tower.take_tensors({"vision_tower.", "embed_vision."}, kLayeredTowerRenames);
  order_by_channel(tower.file, "v.patch_embd.weight");
}

void import_unified_tower(HfTower& tower) {
  set_common_sizes(tower);
  tower.set("embedding_length", read_size(tower.vision["mm_embed_dim"], 3840));
  tower.set("block_count", int64_t{0});
  tower.take_tensors({"vision_embedder.", "embed_vision."}, kUnifiedTowerRenames);
  for (const char* name : {"v.patch_embd.weight", "v.patch_norm.1.weight", "v.patch_norm.1.bias"})
    order_by_channel(tower.file, name);
  // transformers has the two embeddings of each position together.
  Tensor& table = tensor_to_change(tower.file, "v.position_embd.weight");
  const int64_t positions = table.rows() / 2;
  table = pick_rows(table, {table.columns(), positions, 2},
                    [=](int64_t row) { return row % positions * 2 + row / positions; });
}

}  // namespace trivet::gemma4
