// What the host prepares for a tower, with the patches in the order that TilePass describes.
#pragma once

#include <span>
#include <vector>

#include "models/vision/tower_network.h"

namespace trivet {

struct PatchCell {
  int x = 0;
  int y = 0;
};

/// Where each patch lies in a grid of patches.
std::vector<PatchCell> patch_cells(const TowerNetwork& network, Extent grid);

/// Writes TilePass::pixels.
void write_patches(const TowerNetwork& network, const Image& tile, std::span<const PatchCell> cells,
                   float* out);

/// Writes the first TilePass::hidden. `table` has the values of TowerNetwork::position_table.
void write_position_embeddings(const TowerNetwork& network, const float* table, Extent grid,
                               std::span<const PatchCell> cells, float* out);

}  // namespace trivet
