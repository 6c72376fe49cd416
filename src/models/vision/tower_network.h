// What a family gives for its vision tower: the network that turns a tile's patches into input rows.
#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "image/tiling.h"
#include "models/settings/settings.h"
#include "models/weights/weight_reader.h"

namespace trivet {

class HfTower;

/// One tile on its way through a tower. Pointers address the device's memory. The patches of one token follow
/// each other, so that merging or pooling them needs no gather.
struct TilePass {
  Ops* ops = nullptr;
  int patches = 0;
  int tokens = 0;
  /// [patches][channel][y][x]
  float* pixels = nullptr;
  /// [patches][the tower's width]. At first it holds the position embeddings.
  float* hidden = nullptr;
  /// One run, whose patches all see each other, and the cache that each layer fills anew.
  RaggedBatch batch;
  KvCache cache;
  /// Each patch's row is on axis 0, and its column on axis 1.
  AxisPositions cells;
  /// [tokens][the text model's width]
  float* output = nullptr;
};

/// Queues a piece of the tower. The host waits for the device between two.
using TowerBlock = std::function<void(const TilePass&)>;

/// A row of the table of position embeddings, and its weight in a patch's embedding.
struct PositionTap {
  int row = 0;
  float weight = 0;
};
using PositionTaps = std::array<PositionTap, 4>;

/// The sizes of a tower's transformer layers.
struct TowerLayers {
  int count = 0;
  int inner_width = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
};

struct TowerNetwork {
  ImageFormat format;
  int width = 0;
  float norm_epsilon = 0;
  TowerLayers layers;
  /// In pixels. `format.token_side` is a multiple of it.
  int patch_side = 0;
  /// For each channel. The tower gets (level / 255 - mean) / deviation.
  std::array<float, Image::kChannels> mean{};
  std::array<float, Image::kChannels> deviation{};

  Tensor position_table;
  /// For the patch at (x, y) in a grid of patches.
  std::function<PositionTaps(Extent grid, int x, int y)> position_taps;

  /// `layer` builds layer `weights.layer()`.
  std::function<TowerBlock(const WeightReader& weights)> input;
  std::function<TowerBlock(const WeightReader& weights)> layer;
  std::function<TowerBlock(const WeightReader& weights)> projector;

  int patch_values() const { return Image::kChannels * patch_side * patch_side; }
  /// The side of the square of patches that makes one token.
  int merged_side() const { return format.token_side / patch_side; }
  int patches_per_token() const { return merged_side() * merged_side(); }
  int max_patches() const { return format.max_tile_tokens * patches_per_token(); }
};

/// Bounds on the tokens of one image, where a tower has a choice. 0 leaves it to the model.
struct ImageTokenLimits {
  static constexpr int kLeast = 16;
  static constexpr int kMost = 16384;

  int least = 0;
  int most = 0;
};

/// What a tower is made from. None of it outlives TowerKind::read, but the file's tensors.
struct TowerSource {
  /// An mmproj file. Its tensors have lost the "v." of their names.
  ModelFile& file;
  /// The keys under "clip.vision".
  Settings& settings;
  /// Of the text model.
  int output_width = 0;
  ImageTokenLimits limits;
};

struct TowerKind {
  /// As an mmproj file's `clip.projector_type` has it.
  std::string_view projector;
  /// The architectures of the text models that it serves.
  std::vector<std::string_view> architectures;
  TowerNetwork (*read)(const TowerSource& source);
  /// The `model_type`s of the folders that have it, and how such a folder becomes an mmproj file.
  std::vector<std::string_view> hf_model_types;
  void (*import)(HfTower& tower);
};

}  // namespace trivet
