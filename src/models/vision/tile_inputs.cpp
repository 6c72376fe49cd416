#include "models/vision/tile_inputs.h"

#include <algorithm>

namespace trivet {

std::vector<PatchCell> patch_cells(const TowerNetwork& network, Extent grid) {
  const int side = network.merged_side();
  std::vector<PatchCell> cells;
  for (int top = 0; top < grid.height; top += side) {
    for (int left = 0; left < grid.width; left += side) {
      for (int i = 0; i < side * side; ++i) cells.push_back({left + i % side, top + i / side});
    }
  }
  return cells;
}

void write_patches(const TowerNetwork& network, const Image& tile, std::span<const PatchCell> cells,
                   float* out) {
  const int side = network.patch_side;
  for (const PatchCell cell : cells) {
    for (int channel = 0; channel < Image::kChannels; ++channel) {
      const float mean = network.mean.at(channel);
      const float deviation = network.deviation.at(channel);
      for (int y = 0; y < side; ++y) {
        const uint8_t* level = tile.at(cell.x * side, cell.y * side + y) + channel;
        for (ptrdiff_t x = 0; x < side; ++x)
          *out++ = (static_cast<float>(level[x * Image::kChannels]) / UINT8_MAX - mean) / deviation;
      }
    }
  }
}

void write_position_embeddings(const TowerNetwork& network, const float* table, Extent grid,
                               std::span<const PatchCell> cells, float* out) {
  const ptrdiff_t width = network.width;
  for (const PatchCell cell : cells) {
    std::fill_n(out, width, 0.0F);
    for (const auto [row, weight] : network.position_taps(grid, cell.x, cell.y)) {
      if (weight == 0) continue;
      for (int i = 0; i < width; ++i) out[i] += weight * table[row * width + i];
    }
    out += width;
  }
}

}  // namespace trivet
