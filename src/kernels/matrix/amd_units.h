// The matrix units of AMD's cards. Each takes its instruction as a parameter, so that a device without it can
// run the same layouts through a stand-in.
//
// All three instructions add A * B to D, where each is 16 by 16. A is the tile, and the columns of B are the
// fragments. Lane l has row l % 16 of A, and that column of B and of D. The instructions differ in which of
// those 16 values a lane holds.
#pragma once

#include "kernels/matrix/unit.h"

namespace trivet::kernels {

template <class LaneLayout>
struct AmdUnit {
  using Layout = LaneLayout;
  using Band = SplitBand;
  using Sums = std::array<float, Layout::kShare>;

  static constexpr int kStack = 1;
  static constexpr MatmulShape kMatmul{.sub_groups = 8, .row_pairs = 1, .tokens = 64};

  static constexpr AttentionShape attention_shape(int head_size) {
    if (is_wide(head_size))
      return {.sub_groups = 16 / Layout::kSharers, .keys = 32, .slices = 8 / Layout::kSharers};
    if (head_size <= 128) return {.sub_groups = Layout::kSharers == 4 ? 4 : 8, .keys = 64};
    return {.sub_groups = 4,
            .keys = Layout::kSharers == 4 ? 32 : 16,
            .keeps_queries_in_registers = Layout::kSharers == 4};
  }

  /// kCount words of a line, from `place` on.
  template <int kCount>
  static TRIVET_DEVICE std::array<uint32_t, kCount> words_at(const TileAddress& tile, int line, int place) {
    const std::byte* half = tile.first_band + line / kBandLines * tile.band_stride +
                            Band::offset(line % kBandLines, place / 8, tile.gap);
    return element<Pack<uint32_t, kCount>>(half + place % 8 * 2, 0).values;
  }
};

/// A lane has its share of A, of B and of D at the same consecutive places.
template <class Layout, class Instruction>
struct EvenlySharedUnit : AmdUnit<Layout> {
  using Fragment = typename Layout::F16Words;
  using typename AmdUnit<Layout>::Sums;

  /// With a wide head's four, RDNA 4 would spill.
  static constexpr int kLatentSlices = Layout::kSharers == 2 ? 8 : 2;

  template <Thread T>
  static TRIVET_DEVICE Fragment fragment(const T& /*t*/, const Fragment& f16s) {
    return f16s;
  }

  template <Thread T>
  static TRIVET_DEVICE Fragment load(const T& t, const TileAddress& tile) {
    return AmdUnit<Layout>::template words_at<Layout::kShare / 2>(tile, Layout::line(t.id()),
                                                                  Layout::place(t.id(), 0));
  }

  template <Thread T>
  static TRIVET_DEVICE void multiply(const T& t, const Fragment& tile, const Fragment* fragment, Sums* sums) {
    *sums = Instruction::run(t, tile, *fragment, *sums);
  }
};

/// CDNA's v_mfma_f32_16x16x16_f16, in waves of 64.
template <class Instruction>
using MfmaUnit = EvenlySharedUnit<FragmentLayout<64, 4, 16, 4>, Instruction>;

/// RDNA 4's v_wmma_f32_16x16x16_f16, in waves of 32. The instruction numbers a lane's values of A and B in
/// another order, but in the same one for both, so their dot product is the same.
template <class Instruction>
using Wmma4Unit = EvenlySharedUnit<FragmentLayout<32, 2, 16, 8>, Instruction>;

/// RDNA 3's v_wmma_f32_16x16x16_f16, in waves of 32. Both halves of the wave must have the whole of A and B.
/// The first half gets the even rows of D, and the second the odd ones.
template <class Instruction>
struct Wmma3Unit : AmdUnit<FragmentLayout<32, 2, 16, 4>> {
  using Fragment = std::array<uint32_t, kTileSide / 2>;

  template <Thread T>
  static TRIVET_DEVICE Fragment fragment(const T& t, const Layout::F16Words& f16s) {
    const bool is_first = Layout::sharer(t.id()) == 0;
    Fragment whole;
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const uint32_t own = f16s[word];
      const uint32_t other = t.shuffle_xor(own, 16);
      whole[Layout::place(0, 2 * word) / 2] = is_first ? own : other;
      whole[Layout::place(16, 2 * word) / 2] = is_first ? other : own;
    }
    return whole;
  }

  /// Row r of A is the line whose sum belongs where the instruction puts row r of D.
  template <Thread T>
  static TRIVET_DEVICE Fragment load(const T& t, const TileAddress& tile) {
    const int line = Layout::place(t.id() % 2 * 16, t.id() % 16 / 2);
    const auto low = words_at<4>(tile, line, 0);
    const auto high = words_at<4>(tile, line, 8);
    return {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
  }

  template <Thread T>
  static TRIVET_DEVICE void multiply(const T& t, const Fragment& tile, const Fragment* fragment, Sums* sums) {
    *sums = Instruction::run(t, tile, *fragment, *sums);
  }
};

}  // namespace trivet::kernels
