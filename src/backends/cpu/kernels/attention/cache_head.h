// The layout of cache pages. A page holds each head as square tiles of kPageTokens positions by as many
// dimensions. Key tiles are [dimension][position] and value tiles [position][dimension], so that both of
// attention's products sum over a tile's rows, and never across lanes.
#pragma once

#include <array>
#include <cstddef>

#include "ops/ops.h"

namespace trivet::cpu {

inline constexpr int kTileSide = kPageTokens;
inline constexpr int kMaxHeadTiles = kMaxHeadSize / kTileSide;

using TileRow = std::array<float, kTileSide>;
using FloatTile = std::array<TileRow, kTileSide>;

enum class CacheRole : uint8_t { Keys, Values };

/// One head of one sequence in a PagedCache.
class CacheHead {
 public:
  CacheHead(const AttentionOp& op, CacheRole role, int sequence, int kv_head);

  /// `values` fills whole tiles, with zeros past the head's size.
  void store(int position, const float* values) const;

  /// Gives a tile's values times kCacheScale.
  void decode(int page, int index, FloatTile& out) const;

  /// Where a tile lies. `page` counts the sequence's pages.
  std::byte* address(int page, int index) const {
    return first_tile_ + page_table_[page] * page_bytes_ + index * tile_bytes_;
  }

 private:
  TensorType type_;
  CacheRole role_;
  int tiles_;
  ptrdiff_t tile_bytes_;
  ptrdiff_t page_bytes_;
  std::byte* first_tile_;
  const int32_t* page_table_;
};

}  // namespace trivet::cpu
