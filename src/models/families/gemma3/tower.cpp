// SigLIP on the image squeezed into a square. Its patches are pooled.
#include "models/families/gemma3/tower.h"

#include <cmath>

#include "files/views/tensor_views.h"
#include "models/import/huggingface/config.h"
#include "models/import/huggingface/tower.h"
#include "models/vision/tower_blocks.h"
#include "models/vision/tower_settings.h"

namespace trivet::gemma3 {
namespace {

TowerBlock pooling_projector(const WeightReader& weights, const TowerShape& shape, int outputs) {
  const NormOp patch_norm = read_patch_norm(weights, "post_ln", shape.width);
  const RmsNorm token_norm = weights.norm("mm.soft_emb_norm", shape.width);
  const Linear linear = weights.linear("mm.input_projection", shape.width, outputs);
  float* pooled = shape.token_rows(weights, "pooled rows", shape.width);
  return [=](const TilePass& pass) {
    apply_patch_norm(*pass.ops, patch_norm, pass.hidden, pass.patches, {pass.hidden});
    pool_patches(pass, shape.width, 1, pooled);
    project(*pass.ops, {pooled, pass.tokens, token_norm}, linear, {pass.output});
  };
}

TowerNetwork read_tower(const TowerSource& source) {
  TowerNetwork network = read_tower_basics(source);
  const Extent tile =
      read_square_tiles(source, source.settings.integer(kMergedSideKey, 1, kMaxMergedSide, 4), network);
  ImageFormat& format = network.format;
  format.placeholder = "<image_soft_token>";
  format.opening = "<start_of_image>";
  format.tiling = [tile, opening = format.opening](Extent /*size*/) {
    return Tiling::whole(tile, ResizeFilter::Bilinear, "\n\n" + opening, "<end_of_image>\n\n");
  };
  format.trims_text = format.is_bidirectional = true;

  // Files have this matrix with its inputs as rows.
  Tensor& projection = tensor_to_change(source.file, "mm.input_projection.weight");
  projection = transpose(widen(as_matrix(projection)));
  const TowerShape shape(network);
  network.layer = [=](const WeightReader& weights) { return siglip_layer(weights, shape); };
  network.projector = [shape, outputs = source.output_width](const WeightReader& weights) {
    return pooling_projector(weights, shape, outputs);
  };
  return network;
}

void import_tower(HfTower& tower) {
  tower.set_siglip_sizes(768, 12, 224, 16);
  const auto tokens = static_cast<double>(read_size(tower.config["mm_tokens_per_image"], 256));
  const int64_t patches =
      read_size(tower.vision["image_size"], 224) / read_size(tower.vision["patch_size"], 16);
  tower.set(kMergedSideKey, patches / std::llround(std::sqrt(tokens)));
  std::vector<ModuleName> renames{{"multi_modal_projector.mm_", "mm."},
                                  {"projection_weight", "projection.weight"}};
  renames.insert(renames.end(), kSiglipRenames.begin(), kSiglipRenames.end());
  tower.take_tensors({"vision_tower.", "multi_modal_projector."}, renames);
  // SigLIP's own pooling head goes unused.
  tower.file.take_all("v.head.");
  shift_norms(tower.file, [](const Tensor& /*norm*/) { return true; });
}

}  // namespace

TowerKind tower() { return {"gemma3", {"gemma3"}, read_tower, {"gemma3"}, import_tower}; }

}  // namespace trivet::gemma3
