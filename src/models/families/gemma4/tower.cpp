// An image keeps its shape, and is scaled to a fixed number of tokens, each of 3 x 3 patches.
#include "models/families/gemma4/tower.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "files/views/tensor_views.h"
#include "models/families/gemma4/tower_import.h"
#include "models/families/gemma4/tower_layer.h"
#include "models/vision/tower_settings.h"

namespace trivet::gemma4 {
namespace {

constexpr int kUsualImageTokens = 280;

/// The largest grid of at most `tokens` that has the image's proportions.
Extent largest_grid(Extent size, int token_side, int tokens) {
  const double pixels = static_cast<double>(tokens) * token_side * token_side;
  const double scale = std::sqrt(pixels / static_cast<double>(size.area()));
  const auto cells = [&](int length) { return static_cast<int>(scale * length / token_side); };
  if (cells(size.height) == 0) return {std::min(size.width / size.height, tokens), 1};
  if (cells(size.width) == 0) return {1, std::min(size.height / size.width, tokens)};
  return {cells(size.width), cells(size.height)};
}

int read_token_side(const TowerSource& source, const TowerNetwork& network) {
  return network.patch_side * source.settings.integer(kMergedSideKey, 1, kMaxMergedSide, 3);
}

/// A patch's position embedding is the sum of one for its column and one for its row. The file's table has
/// all of the first kind, and then as many of the second.
void read_format_and_positions(const TowerSource& source, TowerNetwork& network) {
  const Tensor table = read_position_table(source, network);
  const int64_t stored = table.rows() / 2;
  const int tokens = source.limits.most > 0
                         ? source.limits.most
                         : read_pixels_as_tokens(source, network, "image_max_pixels", kUsualImageTokens);
  const int used = tokens * network.merged_side();
  if (used > stored) {
    fail("the vision tower has positions for {} tokens, and not for {}; lower --image-max-tokens",
         stored / network.merged_side(), tokens);
  }
  network.position_table = pick_rows(table, {network.width, int64_t{2} * used},
                                     [=](int64_t row) { return row / used * stored + row % used; });
  network.position_taps = [=](Extent /*grid*/, int x, int y) {
    return PositionTaps{{{x, 1}, {used + y, 1}}};
  };

  ImageFormat& format = network.format;
  format.max_tile_tokens = tokens;
  format.placeholder = "<|image|>";
  format.opening = "<|image>";
  format.tiling = [tokens, side = format.token_side, opening = format.opening](Extent size) {
    return Tiling::whole(largest_grid(size, side, tokens).times(side), ResizeFilter::Bicubic, opening,
                         "<image|>");
  };
  format.trims_text = format.is_bidirectional = true;
}

Bounds read_bounds(const TowerSource& source) {
  Bounds bounds;
  for (const Tensor& tensor : source.file.tensors) {
    const bool is_bound = tensor.name.ends_with("put_min") || tensor.name.ends_with("put_max");
    if (is_bound && tensor.rows() * tensor.columns() == 1)
      bounds[tensor.name] = source.settings.tensor(tensor.name)->to_floats().front();
  }
  return bounds;
}

/// Each half of a head is rotated on its own, by halves. With the second and third quarters of q and k
/// swapped, the whole head is rotated by halves.
void swap_middle_quarters(ModelFile& file, int64_t head_size) {
  const int64_t quarter = head_size / 4;
  for (Tensor& tensor : file.tensors) {
    const bool is_rotated = tensor.name_has(".attn_q") || tensor.name_has(".attn_k");
    if (!is_rotated || !tensor.name.ends_with(".weight") || tensor.shape.back() % head_size != 0) continue;
    tensor = reorder_outputs(tensor.shape.size() == 1 ? widen(tensor) : tensor, [=](int64_t output) {
      const int64_t part = output / quarter % 4;
      return output + (part == 1 ? quarter : part == 2 ? -quarter : 0);
    });
  }
}

/// out = W rms_norm(x), where the norm has no weight and works in place.
void project_tokens(const TilePass& pass, float* x, int width, float epsilon, const Linear& linear) {
  normalize(*pass.ops, {x, pass.tokens, {nullptr, epsilon}}, width, {x});
  project(*pass.ops, {x, pass.tokens}, linear, {pass.output});
}

TowerBlock pooling_projector(const WeightReader& weights, const TowerShape& shape, int outputs) {
  const int width = shape.width;
  const float epsilon = weights.hyperparameters().norm_epsilon;
  // The 26B and the 31B standardize the pooled rows.
  const float* centers = weights.floats_if_there("std_bias", width);
  const float* scales = weights.floats_if_there("std_scale", width);
  const Linear linear = weights.linear("mm.input_projection", width, outputs);
  float* pooled = shape.token_rows(weights, "pooled rows", width);
  float* repeated = shape.token_rows(weights, "repeated row", width);
  const auto* zeros = reinterpret_cast<const int32_t*>(shape.token_rows(weights, "zeros", 1));
  return [=](const TilePass& pass) {
    Ops& ops = *pass.ops;
    pool_patches(pass, width, std::sqrt(static_cast<float>(width)), pooled);
    if (centers != nullptr) {
      ops.gather({centers, zeros, pass.tokens, width, repeated});
      ops.pointwise({.x = repeated,
                     .rows = pass.tokens,
                     .columns = width,
                     .scale = -1,
                     .out = pooled,
                     .accumulate = true});
    }
    if (scales != nullptr) {
      ops.gather({scales, zeros, pass.tokens, width, repeated});
      ops.pointwise({.x = pooled, .rows = pass.tokens, .columns = width, .times = repeated, .out = pooled});
    }
    project_tokens(pass, pooled, width, epsilon, linear);
  };
}

TowerNetwork read_layered_tower(const TowerSource& source) {
  TowerNetwork network = read_tower_basics(source);
  // The tower itself maps its input x to 2x - 1.
  for (size_t channel = 0; channel < Image::kChannels; ++channel) {
    network.deviation.at(channel) /= 2;
    network.mean.at(channel) += network.deviation.at(channel);
  }
  network.format.token_side = read_token_side(source, network);
  read_format_and_positions(source, network);

  const TowerShape shape(network);
  if (shape.layers.count == 0) source.settings.refuse("block_count", "is 0");
  const auto rope = std::make_shared<const AxialRope>(
      shape.layers.head_size, source.settings.positive("rope.freq_base", 100), /*first_axis=*/1);
  swap_middle_quarters(source.file, shape.layers.head_size);
  network.layer = [shape, rope, bounds = read_bounds(source)](const WeightReader& weights) {
    return tower_layer(weights, shape, *rope, bounds);
  };
  network.projector = [shape, outputs = source.output_width](const WeightReader& weights) {
    return pooling_projector(weights, shape, outputs);
  };
  return network;
}

TowerBlock unified_embedder(const WeightReader& weights, const TowerShape& shape, int pixel_values) {
  const auto read_norm = [&](std::string_view name, int width) {
    NormOp norm = read_patch_norm(weights, name, width);
    norm.epsilon = 1e-5F;  // PyTorch's default, whatever the settings say.
    return norm;
  };
  const NormOp pixel_norm = read_norm("patch_norm.1", pixel_values);
  const Linear linear = weights.linear("patch_embd", pixel_values, shape.width);
  const NormOp patch_norm = read_norm("patch_norm.2", shape.width);
  const NormOp sum_norm = read_norm("patch_norm.3", shape.width);
  float* rows = shape.patch_rows(weights, "sublayer rows", shape.width);
  return [=](const TilePass& pass) {
    apply_patch_norm(*pass.ops, pixel_norm, pass.pixels, pass.patches, {pass.pixels});
    project(*pass.ops, {pass.pixels, pass.patches}, linear, {rows});
    apply_patch_norm(*pass.ops, patch_norm, rows, pass.patches, {pass.hidden, /*accumulate=*/true});
    apply_patch_norm(*pass.ops, sum_norm, pass.hidden, pass.patches, {pass.hidden});
  };
}

/// The 12B has one large patch for each token, and leaves the rest to the text model.
TowerNetwork read_unified_tower(const TowerSource& source) {
  TowerNetwork network = read_tower_basics(source);
  if (network.layers.count > 0) source.settings.refuse("block_count", "must be 0");
  network.patch_side = network.format.token_side = read_token_side(source, network);
  read_format_and_positions(source, network);
  const TowerShape shape(network);
  network.input = [shape, values = network.patch_values()](const WeightReader& weights) {
    return unified_embedder(weights, shape, values);
  };
  network.projector = [shape, outputs = source.output_width](const WeightReader& weights) -> TowerBlock {
    const float epsilon = weights.hyperparameters().norm_epsilon;
    const Linear linear = weights.linear("mm.input_projection", shape.width, outputs);
    return [=](const TilePass& pass) { project_tokens(pass, pass.hidden, shape.width, epsilon, linear); };
  };
  return network;
}

}  // namespace

std::vector<TowerKind> towers() {
  return {{"gemma4v", {"gemma4"}, read_layered_tower, {"gemma4"}, import_layered_tower},
          {"gemma4uv", {"gemma4"}, read_unified_tower, {"gemma4_unified"}, import_unified_tower}};
}

}  // namespace trivet::gemma4
