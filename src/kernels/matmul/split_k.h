// Split-K: where a matmul has too few tiles to fill the device, several work-groups share each tile's
// columns.
#pragma once

#include "kernels/matmul/tile.h"

namespace trivet::kernels {

/// The grid of a tiled matmul: (token tiles, row tiles, splits), so that the readers of the same weights run
/// together. It also assigns the row tiles to the matmul's parts. `Tile` has kRows, kTokens and
/// kGroupsPerUnit.
template <class Tile>
Grid split_k_grid(const Queue& queue, MatmulArgs& args) {
  constexpr int kFewestColumns = 512;
  constexpr int kMostSplits = 8;
  constexpr int kPartials = Workspace::kPartialBytes / (sizeof(float) * Tile::kRows * Tile::kTokens);
  const int token_tiles = args.token_tiles(Tile::kTokens);
  const int row_tiles = assign_row_tiles(args, Tile::kRows);
  const int groups =
      std::min({queue.resident_groups * Tile::kGroupsPerUnit, kPartials, Workspace::kSplitGroups});
  const int splits = std::min(groups / (token_tiles * row_tiles), args.columns / kFewestColumns);
  return {token_tiles, row_tiles, std::clamp(splits, 1, kMostSplits)};
}

/// One work-group's part in a launch on such a grid.
struct SplitK {
  Workspace workspace;
  Grid grid;

  /// Where this work-group's share of `count` slabs of columns begins (`end` 0) or ends (`end` 1).
  template <Thread T>
  TRIVET_DEVICE int bound(const T& t, int count, int end) const {
    return count * (t.group().z + end) / grid.z;
  }

  /// True in the tile's last work-group to finish, whose `sums` are then the totals, added in the order of
  /// the splits. Each element of `sums` is a vector of floats. `flag` is local memory. kSparesRegisters keeps
  /// fewer loads in flight.
  template <int kThreads, bool kSparesRegisters = false, Thread T, class Vector, size_t kVectors>
  TRIVET_DEVICE bool add_up(const T& t, std::array<Vector, kVectors>& sums, int& flag) const {
    constexpr int kFours = sizeof(Vector) / sizeof(Floats4);
    constexpr int kCount = kVectors * kFours;
    if (grid.z == 1) return true;
    const int tile = t.group().y * grid.x + t.group().x;
    const auto partial = [&](int split, int i) -> Floats4& {
      return element<Floats4>(workspace.partials, ((tile * grid.z + split) * kCount + i) * kThreads + t.id());
    };
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Vector& own = sums[i / kFours];
      const int at = i % kFours * 4;
      partial(t.group().z, i) = {{own[at], own[at + 1], own[at + 2], own[at + 3]}};
    }
    if (!arrives_last(t, workspace.counters + tile, grid.z, flag)) return false;

    sums = {};
    constexpr int kAtOnce = kSparesRegisters ? 4 : kCount;
    constexpr int kSplitsInFlight = kCount <= 4 ? 4 : 1;
#pragma unroll
    for (int first = 0; first < kCount; first += kAtOnce) {
#pragma unroll kSplitsInFlight
      for (int split = 0; split < grid.z; ++split) {
#pragma unroll
        for (int i = first; i < first + kAtOnce; ++i) {
          const Floats4 values = partial(split, i);
#pragma unroll
          for (int j = 0; j < 4; ++j) sums[i / kFours][i % kFours * 4 + j] += values[j];
        }
      }
    }
    return true;
  }
};

}  // namespace trivet::kernels
