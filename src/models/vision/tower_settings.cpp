#include "models/vision/tower_settings.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/fail.h"
#include "files/views/tensor_views.h"
#include "models/vision/tower_blocks.h"

namespace trivet {
namespace {

constexpr int kMaxPatchSide = 64;
constexpr int kMaxTowerLayers = 256;
constexpr int kMaxTowerHeads = 256;
constexpr int kMaxTileSide = 4096;

std::array<float, Image::kChannels> read_channels(Settings& settings, std::string_view key) {
  std::array<float, Image::kChannels> values{};
  std::ranges::copy(settings.numbers_by_layer(key, Image::kChannels), values.begin());
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    settings.refuse(key, "must have finite numbers");
  return values;
}

/// Older converters gave each of the two matrices of a feed-forward network the other's name.
void mend_swapped_feed_forward(ModelFile& file, int width) {
  const Tensor* up = file.find("blk.0.ffn_up.weight");
  if (up == nullptr || up->columns() == width) return;
  for (Tensor& tensor : file.tensors) {
    if (tensor.name_has(".ffn_up.")) {
      tensor.name = tensor.name_with("ffn_up", "ffn_down");
    } else if (tensor.name_has(".ffn_down.")) {
      tensor.name = tensor.name_with("ffn_down", "ffn_up");
    }
  }
}

/// The tensors decide, since converters have left out or guessed some of these sizes.
TowerLayers read_tower_layers(const TowerSource& source, int width) {
  TowerLayers layers{.count = source.settings.integer("block_count", 0, kMaxTowerLayers)};
  if (layers.count == 0) return layers;
  mend_swapped_feed_forward(source.file, width);
  const auto rows_of = [&](std::string_view name) {
    const Tensor* tensor = source.file.find(fmt::format("blk.0.{}.weight", name));
    return tensor != nullptr ? static_cast<int>(std::clamp<int64_t>(tensor->rows(), 1, kMaxWidth)) : width;
  };
  constexpr std::string_view kHeadsKey = "attention.head_count";
  layers.inner_width = rows_of("ffn_up");
  layers.heads = source.settings.integer(kHeadsKey, 1, kMaxTowerHeads);
  layers.head_size = rows_of("attn_q") / layers.heads;
  if (layers.head_size < 2 || layers.head_size % 2 != 0 || layers.head_size > kMaxHeadSize)
    source.settings.refuse(kHeadsKey, fmt::format("gives heads of size {}", layers.head_size));
  layers.kv_heads = std::max(rows_of("attn_k") / layers.head_size, 1);
  if (layers.heads % layers.kv_heads != 0)
    source.settings.refuse(kHeadsKey, "is no multiple of the KV heads");
  return layers;
}

}  // namespace

Tensor& tensor_to_change(ModelFile& file, std::string_view name) {
  return file.tensors[&file.tensor(name) - file.tensors.data()];
}

TowerNetwork read_tower_basics(const TowerSource& source) {
  Settings& settings = source.settings;
  if (source.file.metadata.get_or("clip.use_silu", false))
    fail("{} has a tower with SiLU, but only GELU is supported", source.file.path.string());
  TowerNetwork network{.width = settings.integer("embedding_length", 1, kMaxWidth),
                       .norm_epsilon = settings.positive("attention.layer_norm_epsilon"),
                       .patch_side = settings.integer("patch_size", 1, kMaxPatchSide),
                       .mean = read_channels(settings, "image_mean"),
                       .deviation = read_channels(settings, "image_std")};
  if (std::ranges::min(network.deviation) <= 0) settings.refuse("image_std", "must be above 0");
  network.layers = read_tower_layers(source, network.width);
  Tensor& kernel = tensor_to_change(source.file, kPatchEmbedding);
  kernel = as_matrix(kernel);
  network.input = [columns = network.patch_values()](const WeightReader& weights) -> TowerBlock {
    return [linear = weights.linear("patch_embd", columns, weights.hyperparameters().width)](
               const TilePass& pass) {
      project(*pass.ops, {pass.pixels, pass.patches}, linear, {pass.hidden, /*accumulate=*/true});
    };
  };
  return network;
}

Tensor read_position_table(const TowerSource& source, const TowerNetwork& network) {
  source.settings.tensor(kPositionEmbedding);
  Tensor table = source.file.tensor(kPositionEmbedding);
  if (table.columns() != network.width || table.rows() < 1 || table.rows() > kMaxWidth)
    fail("tensor v.{} does not have the tower's width; the file is damaged", table.name);
  return table;
}

Extent read_square_tiles(const TowerSource& source, int merged_side, TowerNetwork& network) {
  network.format.token_side = merged_side * network.patch_side;
  const int side = source.settings.multiple_of("image_size", network.format.token_side, kMaxTileSide);
  const Extent tile{side, side};
  network.format.max_tile_tokens = static_cast<int>(tile.over(network.format.token_side).area());
  network.position_table = read_position_table(source, network);
  if (network.position_table.rows() != network.max_patches())
    source.settings.refuse("image_size", "does not match the number of position embeddings");
  network.position_taps = [](Extent grid, int x, int y) { return PositionTaps{{{y * grid.width + x, 1}}}; };
  return tile;
}

int read_pixels_as_tokens(const TowerSource& source, const TowerNetwork& network, std::string_view key,
                          int fallback_tokens) {
  const int pixels = source.settings.integer(key, 0, INT_MAX, 0);
  const int tokens = pixels / (network.format.token_side * network.format.token_side);
  return pixels == 0 ? fallback_tokens
                     : std::clamp(tokens, ImageTokenLimits::kLeast, ImageTokenLimits::kMost);
}

}  // namespace trivet
