// Matrices of F16 values in local memory, cut into the tiles that a matrix unit loads.
#pragma once

#include "kernels/matrix/unit.h"
#include "kernels/vectors.h"

namespace trivet::kernels {

/// kLines lines of kLength F16 values. A piece is eight of a line's F16 values.
template <class U, int kLines, int kLength, int kGap = 16>
struct alignas(16) LocalMatrix {
  /// To avoid bank conflicts, the gaps spread eight pieces of a line over different banks, and the padding
  /// does the same for one piece of every eighth line.
  static constexpr int kTileStride = kBandBytes + 2 * kGap;
  static constexpr int kBandStride = kLength / kTileSide * kTileStride + 16;

  std::array<std::byte, kLines / kBandLines * kBandStride> bytes;

  TRIVET_DEVICE Words4& piece(int line, int index) {
    const int band = line / kBandLines * kBandStride + index / 2 * kTileStride;
    return element<Words4>(bytes.data() + band + U::Band::offset(line % kBandLines, index % 2, kGap), 0);
  }

  /// The two F16 values from an even `place` of a line.
  TRIVET_DEVICE uint32_t& pair(int line, int place) { return piece(line, place / 8)[place % 8 / 2]; }

  /// The tile in row `down` and column `across`.
  TRIVET_DEVICE TileAddress address(int down, int across) const {
    return {bytes.data() + 2 * down * kBandStride + across * kTileStride, kBandStride, kGap};
  }

  template <Thread T>
  TRIVET_DEVICE auto tile(const T& t, int down, int across) const {
    return U::load(t, address(down, across));
  }

  /// Writes piece `index` of two neighbouring lines of another matrix, whose transpose this one is. `line` is
  /// even.
  TRIVET_DEVICE void put_transposed(int line, int index, const Words4& first, const Words4& second) {
#pragma unroll
    for (int i = 0; i < 8; ++i) pair(8 * index + i, line) = interleave_f16(first, second, i);
  }
};

/// A LocalMatrix that `put_transposed` writes, which needs no gaps.
template <class U, int kLines, int kLength>
using TransposedMatrix = LocalMatrix<U, kLines, kLength, 0>;

/// Whether a unit can transpose a tile as it loads it. For the others, a kernel writes the transpose itself.
template <class U, class T>
concept LoadsTransposed = requires(const T t) {
  U::load_transposed(t, TileAddress{});
};

/// The line of a thread's fragment `own`, where a work-group's sub-groups have U::kStack fragments each.
template <class U, Thread T>
TRIVET_DEVICE int own_line(const T& t, int own) {
  return (t.id() / T::kLanes * U::kStack + own) * U::Layout::kLines + U::Layout::line(t.id());
}

/// A thread's U::kStack fragments, and the sums that they give with one tile.
template <class U>
using StackedFragments = std::array<typename U::Fragment, U::kStack>;
template <class U>
using StackedSums = std::array<typename U::Sums, U::kStack>;

/// Rounds sums to F16, for the next multiplication.
template <class U, Thread T>
TRIVET_DEVICE StackedFragments<U> to_fragments(const T& t, const StackedSums<U>& sums) {
  StackedFragments<U> fragments;
#pragma unroll
  for (int own = 0; own < U::kStack; ++own) {
    typename U::Layout::F16Words f16s;
#pragma unroll
    for (int word = 0; word < U::Layout::kShare / 2; ++word)
      f16s[word] = T::pack_f16(sums[own][2 * word], sums[own][2 * word + 1]);
    fragments[own] = U::fragment(t, f16s);
  }
  return fragments;
}

}  // namespace trivet::kernels
