// Lets one prompt matmul multiply each group of its tokens by a matrix of its own, as experts need.
#pragma once

#include "kernels/thread.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

/// The tokens that a work-group takes.
struct alignas(16) TokenTile {
  int first = 0;
  int end = 0;     ///< of their group, which may lie before the tile's end or after it
  int matrix = 0;  ///< counted from a part's first, in steps of whole Layout::kRowGroup

  constexpr bool is_empty() const { return first >= end; }
};

/// The groups are known only on the device, where a list for each size of tile describes them. A grid is as
/// large as a list can get, and the rest of the list is empty tiles.
struct TokenGroups {
  /// Groups start at multiples of this, and the last ends a whole tile before the product's tokens do.
  static constexpr int kAlignment = 8;
  static constexpr int kSmallestTile = 32;
  static constexpr int kNoSource = -1;

  TokenTile* tiles = nullptr;  ///< null if there are no groups
  /// For each token, the row of x that it is, or kNoSource. Without them, token i is row i.
  int* sources = nullptr;
  int most_groups = 0;   ///< that have tokens
  int most_tokens = 0;   ///< in all groups
  int usual_tokens = 0;  ///< in one group: a guess, for the choice of a kernel

  constexpr int most_tiles(int size) const { return most_groups + (most_tokens - most_groups) / size; }
  constexpr int listed_tiles() const {
    return most_tiles(kSmallestTile) * (Workspace::kTileTokens / kSmallestTile);
  }
  constexpr TokenTile* list(int size) const {
    return tiles + most_tiles(kSmallestTile) * (size / kSmallestTile - 1);
  }
};

}  // namespace trivet::kernels
