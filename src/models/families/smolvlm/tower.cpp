#include "models/families/smolvlm/tower.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "models/import/huggingface/config.h"
#include "models/import/huggingface/tower.h"
#include "models/vision/tower_blocks.h"
#include "models/vision/tower_settings.h"

namespace trivet::smolvlm {
namespace {

constexpr std::string_view kBoundary = "<fake_token_around_image>";
constexpr std::string_view kLongestSideKey = "preproc_image_size";
constexpr int kMaxLongestSide = 4096;

/// The shorter side that goes with `longer`, in the proportion of `size`. It truncates as transformers does.
int shorter_side(Extent size, int longer) {
  const double ratio = static_cast<double>(size.width) / size.height;
  return std::max(static_cast<int>(size.width >= size.height ? longer / ratio : longer * ratio), 1);
}

Extent oriented_as(Extent size, int longer, int shorter) {
  return size.width >= size.height ? Extent{longer, shorter} : Extent{shorter, longer};
}

/// The image is scaled to `longest_side`, and stretched to whole tiles. An overview follows the tiles.
Tiling cut_into_tiles(Extent size, Extent tile, int longest_side) {
  const Extent scaled = oriented_as(size, longest_side, round_up(shorter_side(size, longest_side), 2));
  const int longer = round_up(longest_side, tile.width);
  const Extent whole = oriented_as(scaled, longer, round_up(shorter_side(scaled, longer), tile.width));
  Tiling tiling{{scaled, whole}, ResizeFilter::Lanczos, {}, std::string(kBoundary)};
  const Extent grid = whole == tile ? Extent{} : whole.over(tile.width);
  for (int row = 0; row < grid.height; ++row) {
    for (int column = 0; column < grid.width; ++column) {
      tiling.tiles.push_back({column * tile.width, row * tile.height, tile, tile,
                              fmt::format("{}{}<row_{}_col_{}>", row > 0 && column == 0 ? "\n" : "",
                                          kBoundary, row + 1, column + 1)});
    }
  }
  tiling.tiles.push_back(
      {0, 0, whole, tile, fmt::format("{}{}<global-img>", tiling.tiles.empty() ? "" : "\n\n", kBoundary)});
  return tiling;
}

int read_longest_side(const TowerSource& source, int tile_side, int tile_tokens) {
  int side =
      source.settings.integer(kLongestSideKey, 1, kMaxLongestSide, std::min(4 * tile_side, kMaxLongestSide));
  const auto tokens_of_square = [&] {
    const int across = ceil_div(side, tile_side);
    return (int64_t{across} * across + 1) * tile_tokens;
  };
  while (source.limits.most > 0 && side > tile_side && tokens_of_square() > source.limits.most)
    side = round_up(side, tile_side) - tile_side;
  return side;
}

TowerNetwork read_tower(const TowerSource& source) {
  TowerNetwork network = read_tower_basics(source);
  const Extent tile =
      read_square_tiles(source, source.settings.integer(kMergedSideKey, 1, kMaxMergedSide), network);
  const int longest_side = read_longest_side(source, tile.width, network.format.max_tile_tokens);
  network.format.tiling = [=](Extent size) { return cut_into_tiles(size, tile, longest_side); };
  network.format.placeholder = "<image>";
  network.format.opening = kBoundary;

  const TowerShape shape(network);
  network.layer = [=](const WeightReader& weights) { return siglip_layer(weights, shape); };
  network.projector = [shape, outputs = source.output_width](const WeightReader& weights) -> TowerBlock {
    const NormOp norm = read_patch_norm(weights, "post_ln", shape.width);
    const Linear linear = weights.linear("mm.model.fc", shape.patches_per_token * shape.width, outputs);
    return [=](const TilePass& pass) {
      apply_patch_norm(*pass.ops, norm, pass.hidden, pass.patches, {pass.hidden});
      project(*pass.ops, {pass.hidden, pass.tokens}, linear, {pass.output});
    };
  };
  return network;
}

void import_tower(HfTower& tower) {
  tower.set_siglip_sizes(1152, 16, 224, 32);
  tower.set(kMergedSideKey, read_size(tower.config["scale_factor"], 2));
  const bool splits = tower.processor["do_image_splitting"].value_or(true);
  tower.set(kLongestSideKey, read_size(tower.processor[splits ? "size" : "max_image_size"]["longest_edge"]));
  std::vector<ModuleName> renames{{"connector.modality_projection.proj", "mm.model.fc"}};
  renames.insert(renames.end(), kSiglipRenames.begin(), kSiglipRenames.end());
  tower.take_tensors({"vision_model.", "connector."}, renames);
}

}  // namespace

TowerKind tower() { return {"idefics3", {"llama"}, read_tower, {"idefics3", "smolvlm"}, import_tower}; }

}  // namespace trivet::smolvlm
