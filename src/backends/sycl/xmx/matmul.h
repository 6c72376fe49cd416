// The product for prompts on matrix units.
//
// The input is A, and the weights are B, so a lane sums whole rows of weights and neighbouring lanes store
// neighbouring outputs. A work-group decodes its weights once, into local memory, for all its tokens.
#pragma once

#include "backends/sycl/xmx/unit.h"
#include "kernels/product/tile.h"

namespace trivet::sycl_backend {

/// Tiles of eight tokens: those of the first eight from left to right, then those of the next eight.
struct TileOrder {
  static constexpr int column(int unit, int pair) { return kernels::RowOrder::column(unit, pair); }

  static TRIVET_DEVICE int band_bytes(const kernels::StagedInput& input) {
    return input.padded_columns / kTileColumns * kTileBytes;
  }

  static TRIVET_DEVICE void put(const kernels::StagedInput& input, int token, int unit,
                                const kernels::Words4& halves) {
    std::byte* band = kernels::row_at(input.halves, token / kTileRows, band_bytes(input));
    kernels::element<kernels::Words4>(band + unit / 2 * kTileBytes, token % kTileRows * 2 + unit % 2) =
        halves;
  }
};

/// Four by four sub-groups, in each of which a lane sums a pair of rows for 32 tokens: half its registers.
/// The grid is (token tiles, row tiles), so that the readers of the same weights run together.
template <kernels::Thread T, class Format>
struct XmxMatmul {
  static constexpr int kRuns = 4;
  static constexpr int kBands = 4;
  static constexpr int kThreads = kRuns * kRuns * T::kLanes;
  static constexpr int kPairs = kRuns * T::kLanes;
  static constexpr int kRows = 2 * kPairs;
  static constexpr int kTokens = kRuns * kBands * kTileRows;
  /// A slab has a chunk for each thread to decode. While one is multiplied, the next is written.
  static constexpr int kSlabChunks = kThreads / kRows;
  static constexpr int kSlabSteps = kSlabChunks * kernels::kChunk / kTileColumns;
  static constexpr int kSlabBytes = 2 * kernels::kChunk * kThreads;
  static constexpr int kLocalBytes = 2 * kSlabBytes;

  static_assert(kernels::TokenGroups::kAlignment % kTileRows == 0);

  using PairSums = std::array<std::array<Sums, 2>, kBands>;

  kernels::Product product;
  kernels::StagedInput staged;

  TRIVET_DEVICE void operator()(const T& t) const {
    kernels::run_part<Format>(*this, t, product.part_of(t.group().y));
  }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const kernels::Part& part) const {
    const kernels::TokenTile tokens = product.token_tile(kTokens, t.group().x);
    if (tokens.is_empty()) return;
    const int tile = t.group().y - part.first_group;
    const int first_token = tokens.first + t.sub_group() / kRuns * kBands * kTileRows;
    const int slabs = ceil_div(kernels::chunks_in(product.columns), kSlabChunks);
    const std::byte* row = kernels::RowPair::at<kPairs>(product, tile, decoded_row(t) % kPairs)
                               .template weights<F>(product, part, decoded_row(t) / kPairs, tokens.matrix);

    PairSums sums{};
#pragma nounroll
    for (int slab = 0; slab < slabs; ++slab) {
      decode(t, kernels::format_for<F>(part.weights.type), row, slab);
      t.local_barrier();
      if (first_token < tokens.end) multiply(t, slab, first_token, sums);
    }
    const auto rows = kernels::RowPair::at<kPairs>(product, tile, t.id() % kPairs);
#pragma unroll
    for (int band = 0; band < kBands; ++band)
      store<F>(part, rows, first_token + band * kTileRows, tokens.end, sums[band]);
  }

 private:
  static TRIVET_DEVICE int decoded_row(const T& t) { return t.id() / kSlabChunks; }

  /// Eight halves of a row. The pairs' first rows come before their second rows.
  static TRIVET_DEVICE kernels::Words4& unit_at(const T& t, int slab, int unit, int row) {
    return kernels::element<kernels::Words4>(t.local() + slab % 2 * kSlabBytes, unit * kRows + row);
  }

  /// Past the row's end the last chunk is read again, and meets zeros.
  template <class F>
  TRIVET_DEVICE void decode(const T& t, const F& format, const std::byte* row, int slab) const {
    const int chunks = kernels::chunks_in(product.columns);
    const int place = t.id() % kSlabChunks;
    const int index = std::min(slab * kSlabChunks + place, chunks - 1);
    auto weights = format.template decode<T>(format.template load<T>(row, chunks, index), index);
    if constexpr (kernels::Quantized<F>) weights.multiply_by(kernels::kHalfWeightScale<F>);
#pragma unroll
    for (int unit = 0; unit < 4; ++unit) {
      const kernels::Floats4 low = weights.template four<T>(2 * unit);
      const kernels::Floats4 high = weights.template four<T>(2 * unit + 1);
      unit_at(t, slab, 4 * place + unit,
              decoded_row(t)) = {{T::to_halves(low[0], low[1]), T::to_halves(low[2], low[3]),
                                  T::to_halves(high[0], high[1]), T::to_halves(high[2], high[3])}};
    }
  }

  TRIVET_DEVICE void multiply(const T& t, int slab, int first_token, PairSums& sums) const {
    const int band_bytes = TileOrder::band_bytes(staged);
    const std::byte* tiles =
        kernels::row_at(staged.halves, first_token / kTileRows, band_bytes) + slab * kSlabSteps * kTileBytes;
#pragma nounroll
    for (int step = 0; step < kSlabSteps; ++step) {
      const auto weights_of = [&](int row) {
        return column_of(unit_at(t, slab, 2 * step, row), unit_at(t, slab, 2 * step + 1, row));
      };
      const Column first = weights_of(t.id() % kPairs);
      const Column second = weights_of(t.id() % kPairs + kPairs);
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
        const auto input = T::global_tile(tiles + band * band_bytes + step * kTileBytes);
        sums[band][0] = t.multiply_add(input, first, sums[band][0]);
        sums[band][1] = t.multiply_add(input, second, sums[band][1]);
      }
    }
  }

  template <class F>
  TRIVET_DEVICE void store(const kernels::Part& part, const kernels::RowPair& rows, int first_token,
                           int end_token, const std::array<Sums, 2>& sums) const {
    if (first_token >= end_token) return;
    std::array<kernels::Floats2, kTileRows> values;
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
      const float scale = staged.scales[first_token + i] * (1 / kernels::kHalfWeightScale<F>);
      values[i] = {{sums[0][i] * scale, sums[1][i] * scale}};
    }
    rows.store<T>(
        product, part, values, [&](int i) { return first_token + i; }, end_token);
  }
};

template <kernels::Thread T, class Format>
void launch_xmx_matmul(kernels::Queue& queue, kernels::Product product, const kernels::StagedInput& staged) {
  using Kernel = XmxMatmul<T, Format>;
  const int row_tiles = kernels::assign_row_tiles(product, Kernel::kRows);
  T::launch(queue, Kernel{product, staged}, {product.token_tiles(Kernel::kTokens), row_tiles},
            Kernel::kLocalBytes);
}

template <kernels::Thread T>
void xmx_matmul(kernels::Queue& queue, const kernels::Product& whole, const kernels::Workspace& workspace) {
  const kernels::StagedInput staged = kernels::stage_input<T, TileOrder>(queue, whole, workspace);
  kernels::for_each_format(whole, [&]<class Format>(Format, const kernels::Product& product) {
    launch_xmx_matmul<T, Format>(queue, product, staged);
  });
}

}  // namespace trivet::sycl_backend
