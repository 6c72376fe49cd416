// Matrix units, as the kernels in this folder see them. A vendor supplies a layout, loads and one
// multiply-add.
//
// One multiplication has two operands of F16 values, whose lines have 16 values each:
//   a tile        16 lines in local memory, which the whole sub-group reads: tokens in a matmul, and keys or
//                 columns of values in attention
//   a fragment    one line in the registers of a few lanes, its sharers: a row of weights, or a query
// It adds the fragment's dot product with each line of the tile to 16 sums, which the same lanes share. A
// lane holds the same places among the sums as among the fragment's values. So sums can become the next
// fragment without moving, which attention needs.
#pragma once

#include "kernels/attention/cache.h"
#include "kernels/reduce.h"

namespace trivet::kernels {

inline constexpr int kTileSide = 16;
/// Every card with matrix units lets a work-group have this much.
inline constexpr int kMostLocalBytes = 64 * 1024;

/// Which lane holds what. A line has kSharerCount sharers, kLaneStride lanes apart, which take turns to hold
/// kRunLength consecutive places.
template <int kWidth, int kSharerCount, int kLaneStride, int kRunLength>
struct FragmentLayout {
  static constexpr int kSharers = kSharerCount;
  /// The lines in a sub-group.
  static constexpr int kLines = kWidth / kSharers;
  /// The places that a lane holds.
  static constexpr int kShare = kTileSide / kSharers;

  /// A lane's values of a line, two to a word.
  using F16Words = std::array<uint32_t, kShare / 2>;

  static constexpr int sharer(int id) { return id / kLaneStride % kSharers; }
  static constexpr int line(int id) { return kLaneStride == 1 ? id % kWidth / kSharers : id % kLaneStride; }

  /// The place in the line of a thread's value `i`.
  static constexpr int place(int id, int i) {
    return (i / kRunLength * kSharers + sharer(id)) * kRunLength + i % kRunLength;
  }
  /// The inverse: which sharer holds a place, and as which of its values.
  static constexpr int sharer_at(int place) { return place / kRunLength % kSharers; }
  static constexpr int value_at(int place) {
    return place / (kRunLength * kSharers) * kRunLength + place % kRunLength;
  }

  /// Combines the values of a line's sharers, and gives the result to all of them.
  template <Thread T, class Value, class Combine>
  static TRIVET_DEVICE Value across_sharers(const T& t, Value value, Combine combine) {
#pragma unroll
    for (int mask = 1; mask < kSharers; mask *= 2)
      value = combine(value, swap_lanes(t, value, mask * kLaneStride));
    return value;
  }
};

/// In local memory a tile is two bands of eight lines, any distance apart.
inline constexpr int kBandLines = 8;
inline constexpr int kBandBytes = 2 * kBandLines * kTileSide;

/// The usual order in a band: the first eight values of each line, `gap` bytes, and then the other eight.
struct SplitBand {
  static constexpr int offset(int line, int half, int gap) {
    return half * (kBandBytes / 2 + gap) + line * 16;
  }
};

/// Where a tile lies.
struct TileAddress {
  const std::byte* first_band;
  int band_stride;
  int gap = 0;
};

struct MatmulShape {
  int sub_groups;
  int row_pairs;  ///< the pairs of weight rows that a lane has a share of
  int tokens;
  int groups_per_unit = 1;
  bool skips_empty_tiles = true;
};

struct AttentionShape {
  int sub_groups;
  int keys;  ///< in one step
  bool keeps_queries_in_registers = true;
  int groups_per_unit = 1;
  /// Where a lane lacks registers for its share of a head, this many sub-groups take the same tokens. Each
  /// sums one slice of the values. All of them compute the scores, but of a wide head each multiplies only
  /// its slice of the keys.
  int slices = 1;
};

/// A unit may also have `load_transposed`, which loads a tile's transpose, and `four_f16`, a faster
/// `plain_four_f16`.
template <class U, class T>
concept MatrixUnit = Thread<T> && requires(const T t, TileAddress tile, typename U::Layout::F16Words f16s,
                                           const typename U::Fragment* fragments, typename U::Sums* sums) {
  { U::kMatmul } -> std::convertible_to<MatmulShape>;
  { U::attention_shape(128) } -> std::same_as<AttentionShape>;  // for a head size
  { U::Band::offset(7, 1, 0) } -> std::same_as<int>;            // in bytes, of half a line
  { U::kStack } -> std::convertible_to<int>;                    // the fragments that `multiply` takes at once
  { U::fragment(t, f16s) } -> std::same_as<typename U::Fragment>;
  {U::multiply(t, U::load(t, tile), fragments, sums)};
};

}  // namespace trivet::kernels
