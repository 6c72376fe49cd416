// The pieces that several towers are made of.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "models/vision/tower_network.h"

namespace trivet {

/// The sizes of a tower, for its blocks.
struct TowerShape {
  explicit TowerShape(const TowerNetwork& network)
      : width(network.width),
        layers(network.layers),
        patches_per_token(network.patches_per_token()),
        max_patches(network.max_patches()) {}

  /// Scratch for `values` floats of each patch, or of each token. Blocks that give the same name share it.
  float* patch_rows(const WeightReader& weights, std::string_view name, int values) const;
  float* token_rows(const WeightReader& weights, std::string_view name, int values) const;

  int width;
  TowerLayers layers;
  int patches_per_token;
  int max_patches;
};

/// RoPE in two dimensions: the first half of a head's pairs turns with one axis, and the second with the
/// other.
struct AxialRope {
  AxialRope(int head_size, float base, int32_t first_axis);

  std::vector<float> frequencies;
  std::vector<int32_t> axes;
};

/// Attention among all patches of a tile, from queries, keys and values that the caller has projected.
class PatchAttention {
 public:
  /// `rope` may be null, and lasts until the weights are loaded. The norms of `op` apply to each head.
  PatchAttention(const WeightReader& weights, const TowerShape& shape, const AxialRope* rope, AttentionOp op);

  /// The three inputs, and the result: [patches][heads][head size].
  float* queries() const { return op_.q; }
  float* keys() const { return keys_; }
  float* values() const { return values_; }
  float* result() const { return op_.out; }
  void forward(const TilePass& pass) const;

 private:
  AttentionOp op_;
  float* keys_;
  float* values_;
  RopeOp rope_;
};

/// A LayerNorm's op, which still lacks its rows.
NormOp read_patch_norm(const WeightReader& weights, std::string_view name, int width);
void apply_patch_norm(Ops& ops, NormOp norm, const float* x, int rows, Destination out);

/// The layer of SigLIP: LayerNorm before attention and before a feed-forward network with GELU.
TowerBlock siglip_layer(const WeightReader& weights, const TowerShape& shape,
                        const AxialRope* rope = nullptr);

/// out[token] = scale * the mean of its patches' hidden states
void pool_patches(const TilePass& pass, int width, float scale, float* out);

}  // namespace trivet
