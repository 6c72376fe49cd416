// The tensor cores of compute capability 7.5 and later, as a matrix unit.
#pragma once

#include "backends/cuda/ptx/mma.cuh"
#include "backends/cuda/tensor_cores/f16_weights.cuh"
#include "kernels/matrix/unit.h"

namespace trivet::cuda {

/// Two fragments are the rows r and r + 8 of the instruction's A, and each band of a tile is a B.
struct MmaUnit {
  using Layout = kernels::FragmentLayout<32, 4, 1, 2>;
  using Band = kernels::SplitBand;
  using Fragment = Layout::F16Words;
  using Sums = std::array<float, 4>;
  using Tile = std::array<uint32_t, 4>;

  static constexpr int kStack = 2;
  static constexpr kernels::MatmulShape kMatmul{
      .sub_groups = 4, .row_pairs = 2, .tokens = 64, .groups_per_unit = 2};

  static constexpr kernels::AttentionShape attention_shape(int head_size) {
    if (kernels::is_wide(head_size)) return {.sub_groups = 8, .keys = 32, .slices = 4};
    if (head_size > 128) return {.sub_groups = 8, .keys = 32, .slices = 2};
    return {.sub_groups = 8, .keys = 64};
  }

  static TRIVET_DEVICE Fragment fragment(const CudaThread& /*t*/, const Layout::F16Words& f16s) {
    return f16s;
  }

  static TRIVET_DEVICE const std::byte* row(const kernels::TileAddress& tile, int band, int line, int half) {
    return tile.first_band + band * tile.band_stride + Band::offset(line, half, tile.gap);
  }

  static TRIVET_DEVICE Tile load(const CudaThread& t, const kernels::TileAddress& tile) {
    return load_tiles<false>(row(tile, t.id() % 32 / 16, t.id() % 8, t.id() % 16 / 8));
  }

  static TRIVET_DEVICE Tile load_transposed(const CudaThread& t, const kernels::TileAddress& tile) {
    return load_tiles<true>(row(tile, t.id() % 16 / 8, t.id() % 8, t.id() % 32 / 16));
  }

  static TRIVET_DEVICE void multiply(const CudaThread& /*t*/, const Tile& tile, const Fragment* fragments,
                                     Sums* sums) {
    const cuda::Fragment a{fragments[0][0], fragments[1][0], fragments[0][1], fragments[1][1]};
#pragma unroll
    for (int at = 0; at < 4; at += 2) {
      cuda::Sums own{sums[0][at], sums[0][at + 1], sums[1][at], sums[1][at + 1]};
      mma(own, a, tile[at], tile[at + 1]);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i / 2][at + i % 2] = own[i];
    }
  }

  template <class Decoded>
  static TRIVET_DEVICE kernels::Words2 four_f16(const Decoded& weights, int i, float factor) {
    return codes_to_f16(weights, i, factor);
  }
};

}  // namespace trivet::cuda
