// SigLIP's layers with RoPE, on an image of nearly its own size. A small network merges each 2 x 2 patches.
#include "models/families/qwen35/tower.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/fail.h"
#include "files/views/tensor_views.h"
#include "models/import/huggingface/config.h"
#include "models/import/huggingface/tower.h"
#include "models/vision/tower_blocks.h"
#include "models/vision/tower_settings.h"

namespace trivet::qwen35 {
namespace {

/// The models allow 16,384, whose scratch memory would take gigabytes. This many hold a screen of 1920 x
/// 1080.
constexpr int kUsualMaxImageTokens = 2048;
constexpr int kUsualMinImageTokens = 64;
constexpr std::string_view kSecondFrameKernel = "patch_embd.weight.1";

/// The grid of tokens that is nearest to the image's size, within the limits.
Extent token_grid(Extent size, int token_side, ImageTokenLimits limits) {
  const auto scaled = [&](double shrink, double (*round)(double)) {
    return Extent{static_cast<int>(round(size.width / shrink / token_side)),
                  static_cast<int>(round(size.height / shrink / token_side))};
  };
  const auto pixels = static_cast<double>(size.area());
  const double token_pixels = token_side * token_side;
  Extent grid = scaled(1, [](double x) { return std::nearbyint(x); });
  if (grid.area() > limits.most) {
    grid = scaled(std::sqrt(pixels / (limits.most * token_pixels)), [](double x) { return std::floor(x); });
  } else if (grid.area() < limits.least) {
    grid = scaled(1 / std::sqrt(limits.least * token_pixels / pixels), [](double x) { return std::ceil(x); });
  }
  // Rounding can leave a narrow image with no width, or above the limit.
  const bool is_wide = grid.width >= grid.height;
  const int shorter = std::clamp(is_wide ? grid.height : grid.width, 1, limits.most);
  const int longer = std::clamp(is_wide ? grid.width : grid.height, 1, limits.most / shorter);
  return is_wide ? Extent{longer, shorter} : Extent{shorter, longer};
}

/// Bilinear interpolation in a square table, whose corners meet the grid's.
PositionTaps interpolated_taps(int table_side, Extent grid, int x, int y) {
  const auto taps_on_axis = [&](int cell, int cells) {
    const float exact =
        static_cast<float>(cell * (table_side - 1)) / static_cast<float>(std::max(cells - 1, 1));
    const auto before = static_cast<int>(exact);
    const float beyond = exact - static_cast<float>(before);
    return std::array<PositionTap, 2>{{{before, 1 - beyond}, {std::min(before + 1, table_side - 1), beyond}}};
  };
  PositionTaps taps;
  for (size_t i = 0; const PositionTap row : taps_on_axis(y, grid.height)) {
    for (const PositionTap column : taps_on_axis(x, grid.width))
      taps.at(i++) = {row.row * table_side + column.row, row.weight * column.weight};
  }
  return taps;
}

/// The patches' convolution spans two frames of a video. An image is both, so the two kernels add up.
void add_second_frame(ModelFile& file) {
  const Tensor second = as_matrix(file.tensor(kSecondFrameKernel));
  file.take_all(kSecondFrameKernel);
  Tensor& kernel = tensor_to_change(file, kPatchEmbedding);
  const Tensor first = widen(as_matrix(kernel));
  if (first.shape != second.shape) fail("tensor v.{} has the wrong shape; the file is damaged", second.name);
  kernel = first;
  kernel.make_rows = [first, other = widen(second)](int64_t row, int64_t count, std::byte* out) {
    std::vector<float> addends(count * first.columns());
    first.make_rows(row, count, out);
    other.make_rows(row, count, reinterpret_cast<std::byte*>(addends.data()));
    auto* const sums = reinterpret_cast<float*>(out);
    std::transform(addends.begin(), addends.end(), sums, sums, std::plus());
  };
}

TowerBlock merging_projector(const WeightReader& weights, const TowerShape& shape, int outputs) {
  const int merged_width = shape.patches_per_token * shape.width;
  const NormOp norm = read_patch_norm(weights, "post_ln", shape.width);
  const Linear up = weights.linear("mm.0", merged_width, merged_width);
  const Linear down = weights.linear("mm.2", merged_width, outputs);
  float* inner = shape.token_rows(weights, "sublayer rows", merged_width);
  return [=](const TilePass& pass) {
    apply_patch_norm(*pass.ops, norm, pass.hidden, pass.patches, {pass.hidden});
    project(*pass.ops, {pass.hidden, pass.tokens}, up, {inner});
    pass.ops->pointwise({.x = inner,
                         .rows = pass.tokens,
                         .columns = merged_width,
                         .activation = {Activation::Function::Gelu},
                         .out = inner});
    project(*pass.ops, {inner, pass.tokens}, down, {pass.output});
  };
}

void read_image_format(const TowerSource& source, TowerNetwork& network) {
  ImageFormat& format = network.format;
  format.token_side =
      network.patch_side * source.settings.integer("spatial_merge_size", 1, kMaxMergedSide, 2);
  ImageTokenLimits limits = source.limits;
  if (limits.most == 0) {
    const int stated = read_pixels_as_tokens(source, network, "image_max_pixels", kUsualMaxImageTokens);
    limits.most = std::max(std::min(stated, kUsualMaxImageTokens), limits.least);
  }
  if (limits.least == 0)
    limits.least = read_pixels_as_tokens(source, network, "image_min_pixels", kUsualMinImageTokens);
  limits.least = std::min(limits.least, limits.most);
  format.max_tile_tokens = limits.most;
  format.placeholder = "<|image_pad|>";
  format.opening = "<|vision_start|>";
  format.tiling = [limits, side = format.token_side, opening = format.opening](Extent size) {
    return Tiling::whole(token_grid(size, side, limits).times(side), ResizeFilter::Bicubic, opening,
                         "<|vision_end|>");
  };
  format.has_grid_positions = true;
}

TowerNetwork read_tower(const TowerSource& source) {
  add_second_frame(source.file);
  TowerNetwork network = read_tower_basics(source);
  read_image_format(source, network);
  network.position_table = read_position_table(source, network);
  const auto table_side = static_cast<int>(std::sqrt(network.position_table.rows()));
  network.position_taps = [=](Extent grid, int x, int y) {
    return interpolated_taps(table_side, grid, x, y);
  };

  const TowerShape shape(network);
  const auto rope = std::make_shared<const AxialRope>(
      shape.layers.head_size, source.settings.positive("rope.freq_base", 1e4), /*first_axis=*/0);
  network.layer = [=](const WeightReader& weights) { return siglip_layer(weights, shape, rope.get()); };
  network.projector = [shape, outputs = source.output_width](const WeightReader& weights) {
    return merging_projector(weights, shape, outputs);
  };
  return network;
}

constexpr auto kTowerRenames = std::to_array<ModuleName>({
    {"visual.merger.linear_fc1", "mm.0"},
    {"visual.merger.linear_fc2", "mm.2"},
    {"visual.", "v."},
    {"merger.norm", "post_ln"},
    {"patch_embed.proj", "patch_embd"},
    {"pos_embed", "position_embd"},
    {"blocks", "blk"},
    {"norm", "ln"},
    {"attn.qkv", "attn_qkv"},
    {"attn.proj", "attn_out"},
    {"mlp.linear_fc1", "ffn_up"},
    {"mlp.linear_fc2", "ffn_down"},
});

/// transformers has one kernel of [output][channel][frame][y][x], and GGUF one for each frame.
void split_frames(ModelFile& file) {
  Tensor& kernel = tensor_to_change(file, "v.patch_embd.weight");
  if (kernel.shape.size() != 5 || kernel.shape[2] != 2)
    fail("{} has a patch embedding for another number of frames than 2", file.path.string());
  const auto of_frame = [both = kernel](int64_t frame) {
    const int64_t side = both.shape[1];
    return pick_rows(both, {both.shape[0], side, both.shape[3], both.shape[4]},
                     [=](int64_t row) { return (row / side * 2 + frame) * side + row % side; });
  };
  kernel = of_frame(0);
  file.tensors.push_back(renamed(of_frame(1), "v.patch_embd.weight.1"));
}

void import_tower(HfTower& tower) {
  const JsonValue& vision = tower.vision;
  tower.require_tanh_gelu("hidden_act");
  tower.set("embedding_length", read_size(vision["hidden_size"], 1152));
  tower.set("block_count", read_size(vision["depth"], 27));
  tower.set("attention.head_count", read_size(vision["num_heads"], 16));
  tower.set("attention.layer_norm_epsilon", 1e-6);
  tower.set("patch_size", read_size(vision["patch_size"], 16));
  tower.set("spatial_merge_size", read_size(vision["spatial_merge_size"], 2));
  tower.set("rope.freq_base", read_positive(vision["rope_parameters"]["rope_theta"], 1e4));
  const auto set_pixels = [&](std::string_view key, std::string_view own_name,
                              std::string_view name_in_size) {
    const JsonValue own = tower.processor[own_name];
    if (const JsonValue pixels = own ? own : tower.processor["size"][name_in_size])
      tower.set(key, read_size(pixels));
  };
  set_pixels("image_min_pixels", "min_pixels", "shortest_edge");
  set_pixels("image_max_pixels", "max_pixels", "longest_edge");
  tower.take_tensors({"visual."}, kTowerRenames);
  split_frames(tower.file);
}

}  // namespace

TowerKind tower() {
  return {"qwen3vl_merger", {"qwen35", "qwen35moe"}, read_tower, {"qwen3_5", "qwen3_5_moe"}, import_tower};
}

}  // namespace trivet::qwen35
