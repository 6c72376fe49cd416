// Grouped matmul: one launch multiplies each group of tokens by a matrix of its own, as experts need.
#pragma once

#include "kernels/thread.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

/// The tokens that a work-group takes.
struct alignas(16) TokenTile {
  int first = 0;
  int end = 0;     ///< the end of their group, which may lie before the tile's end or after it
  int matrix = 0;  ///< counted from a part's first, in steps of whole Layout::kRowGroup

  constexpr bool is_empty() const { return first >= end; }
};

/// The groups are known only on the device, where each tile size has a list of tiles. The grid has the
/// largest size that a list can reach, and the list is padded with empty tiles.
struct TokenGroups {
  /// Groups start at multiples of this, and the last ends a whole tile before the matmul's tokens do.
  static constexpr int kAlignment = 8;
  static constexpr int kSmallestTile = 32;
  static constexpr int kNoSource = -1;

  TokenTile* tiles = nullptr;  ///< null if there are no groups
  /// For each token, the row of x that it is, or kNoSource. Without them, token i is row i.
  int* sources = nullptr;
  int most_groups = 0;   ///< an upper bound on the groups that have tokens
  int most_tokens = 0;   ///< an upper bound on the tokens of all groups
  int usual_tokens = 0;  ///< the expected tokens of one group, for choosing a kernel

  constexpr int most_tiles(int size) const { return most_groups + (most_tokens - most_groups) / size; }
  constexpr int listed_tiles() const {
    return most_tiles(kSmallestTile) * (Workspace::kTileTokens / kSmallestTile);
  }
  constexpr TokenTile* list(int size) const {
    return tiles + most_tiles(kSmallestTile) * (size / kSmallestTile - 1);
  }
};

}  // namespace trivet::kernels
