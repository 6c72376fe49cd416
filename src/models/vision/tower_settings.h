// What the mmproj files of all towers have in common.
#pragma once

#include "models/vision/tower_network.h"

namespace trivet {

inline constexpr std::string_view kPatchEmbedding = "patch_embd.weight";
inline constexpr std::string_view kPositionEmbedding = "position_embd.weight";
/// The side of the square of patches that makes one token.
inline constexpr std::string_view kMergedSideKey = "projector.scale_factor";
inline constexpr int kMaxMergedSide = 16;

/// Reads the sizes and the pixels' normalization, and turns the patches' convolution into a matrix. The
/// network gets the usual `input`, which adds the patches' embeddings to those of their positions.
TowerNetwork read_tower_basics(const TowerSource& source);

/// The position embeddings, whose rows must have the tower's width.
Tensor read_position_table(const TowerSource& source, const TowerNetwork& network);

/// For a tower whose tiles are squares of one size, with an embedding for each patch's position. Sets those
/// and the sizes in `format`, and returns the tile's size in pixels.
Extent read_square_tiles(const TowerSource& source, int merged_side, TowerNetwork& network);

/// The tokens that a key such as "image_max_pixels" stands for.
int read_pixels_as_tokens(const TowerSource& source, const TowerNetwork& network, std::string_view key,
                          int fallback_tokens);

/// Throws if there is no such tensor.
Tensor& tensor_to_change(ModelFile& file, std::string_view name);

}  // namespace trivet
