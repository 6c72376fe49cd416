// The product for prompts on tensor cores.
//
// Weights go from global memory straight into registers, where they are decoded to halves. A quad's lanes
// take four neighbouring chunks, a slab of 128 columns, and each multiplication uses four weights of every
// chunk. That shuffles the columns, which costs nothing: the input is staged in the same order.
//
// A Pipe brings the input through local memory and multiplies. It has kTokens, kWarps and kLocalBytes, and:
//   Pipe(t, first slab, distance between slabs, slabs)
//   begin(slab)               the slab's input is in local memory afterwards
//   multiply(slab, half, fragments, sums)
//   finish(sums)              the sums are complete afterwards
#pragma once

#include "backends/cuda/four_halves.cuh"
#include "backends/cuda/mma.cuh"
#include "kernels/product/tile.h"

namespace trivet::cuda {

using kernels::Words4;

inline constexpr int kSlabColumns = 4 * kernels::kChunk;
static_assert(kernels::Workspace::kTileColumns % kSlabColumns == 0);
inline constexpr int kSlabBytesPerToken = 2 * kSlabColumns;

/// Slab by slab, then by eight tokens, then by unit. Eight tokens' units make the 8 x 8 tile that tensor
/// cores read, and a slab's tokens lie in one range.
struct SlabOrder {
  static constexpr int kTileBytes = 128;
  static constexpr int kEightTokensBytes = 8 * kSlabBytesPerToken;

  static constexpr int column(int unit, int pair) {
    return unit / 16 * kSlabColumns + pair * kernels::kChunk + unit % 16 * 2;
  }

  static TRIVET_DEVICE void put(const kernels::StagedInput& input, int token, int unit,
                                const Words4& halves) {
    std::byte* slab = kernels::row_at(input.halves, unit / 16, input.padded_tokens * kSlabBytesPerToken);
    kernels::element<Words4>(slab + token / 8 * kEightTokensBytes + unit % 16 * kTileBytes, token % 8) =
        halves;
  }
};

/// A slab is half of a block of 256 weights.
using SlabReader = kernels::Rereading<CudaThread>;

/// A lane's part of multiplication i of a slab, from its chunks of two rows.
template <class Format>
TRIVET_DEVICE Fragment fragment_of(const typename Format::Decoded& upper,
                                   const typename Format::Decoded& lower, int i) {
  const kernels::Words2 a = four_halves<Format>(upper, i);
  const kernels::Words2 b = four_halves<Format>(lower, i);
  return {a[0], b[0], a[1], b[1]};
}

/// The grid is (token tiles, row tiles, splits), so that the readers of the same weights run together. Where
/// tiles are too few to fill the card, their slabs are split among several work-groups.
template <class Pipe, class Format>
struct TensorMatmul {
  using T = CudaThread;
  static constexpr int kThreads = 32 * Pipe::kWarps;
  static constexpr int kRows = 16 * Pipe::kWarps;
  /// Local memory holds the pipe, the tokens' scales and a flag.
  static constexpr int kFlagOffset = Pipe::kLocalBytes + sizeof(float) * Pipe::kTokens;
  static constexpr int kLocalBytes = kFlagOffset + sizeof(int);
  static_assert(kernels::Workspace::kTileTokens % Pipe::kTokens == 0);
  static constexpr int kGroupsPerUnit = Format::kRegisters <= 9 ? Pipe::kGroupsPerUnit : 1;
  static constexpr bool kWaitsItself = true;

  using AllSums = std::array<Sums, Pipe::kTokens / 8>;

  kernels::Product product;
  kernels::StagedInput staged;
  kernels::Workspace workspace;
  int splits;

  TRIVET_DEVICE void operator()(const T& t) const {
    kernels::run_part<Format>(*this, t, product.part_of(t.group().y));
  }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const kernels::Part& part) const {
    const auto format = kernels::format_for<F>(part.weights.type);
    const kernels::TokenTile tokens = product.token_tile(Pipe::kTokens, t.group().x);
    if (tokens.is_empty()) return t.wait_for_previous();
    const int warp_in_part = (t.group().y - part.first_group) * Pipe::kWarps + t.id() / 32;
    const auto rows = kernels::RowPair::at<8>(product, warp_in_part, t.id() % 32 / 4);
    const std::byte* first_row = rows.template weights<F>(product, part, 0, tokens.matrix);
    const std::byte* second_row = rows.template weights<F>(product, part, 1, tokens.matrix);
    const int chunks = kernels::chunks_in(product.columns);
    const int all_slabs = staged.padded_columns / kSlabColumns;
    const int first_slab = all_slabs * t.group().z / splits;
    const int slabs = all_slabs * (t.group().z + 1) / splits - first_slab;
    const int slab_stride = staged.padded_tokens * kSlabBytesPerToken;
    // Past the row's end the last chunk is read again, and meets zeros.
    const auto chunk_of = [&](int slab) {
      return std::min(4 * (first_slab + slab) + t.id() % 4, chunks - 1);
    };

    auto first = format.template load<SlabReader>(first_row, chunks, chunk_of(0));
    auto second = format.template load<SlabReader>(second_row, chunks, chunk_of(0));
    t.wait_for_previous();
    float* scales = reinterpret_cast<float*>(t.local() + Pipe::kLocalBytes);
    if (t.id() < Pipe::kTokens)
      scales[t.id()] = staged.scales[tokens.first + t.id()] / kernels::kHalfWeightScale<F>;
    Pipe pipe(t, kernels::row_at(staged.halves, first_slab, slab_stride) + tokens.first * kSlabBytesPerToken,
              slab_stride, slabs);

    AllSums sums{};
    for (int slab = 0; slab < slabs; ++slab) {
      const auto upper = format.template decode<T>(first, chunk_of(slab));
      const auto lower = format.template decode<T>(second, chunk_of(slab));
      first = format.template load<SlabReader>(first_row, chunks, chunk_of(slab + 1));
      second = format.template load<SlabReader>(second_row, chunks, chunk_of(slab + 1));
      pipe.begin(slab);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        std::array<Fragment, 4> fragments;
#pragma unroll
        for (int i = 0; i < 4; ++i) fragments[i] = fragment_of<F>(upper, lower, 4 * half + i);
        pipe.multiply(slab, half, fragments, sums);
      }
    }
    pipe.finish(sums);
    if (splits == 1 || add_splits(t, sums)) store(t, part, rows, tokens, sums, scales);
  }

 private:
  /// True in the tile's last work-group to finish, whose sums are then the totals.
  TRIVET_DEVICE bool add_splits(const T& t, AllSums& sums) const {
    constexpr int kCount = Pipe::kTokens / 8;
    const int tile = t.group().y * product.token_tiles(Pipe::kTokens) + t.group().x;
    const auto partial = [&](int split, int i) -> kernels::Floats4& {
      return kernels::element<kernels::Floats4>(workspace.partials,
                                                ((tile * splits + split) * kCount + i) * kThreads + t.id());
    };
#pragma unroll
    for (int i = 0; i < kCount; ++i) partial(t.group().z, i) = {sums[i]};
    int& flag = kernels::element<int>(t.local() + kFlagOffset, 0);
    if (!kernels::arrives_last(t, workspace.counters + tile, splits, flag)) return false;

    sums = {};
#pragma unroll(kCount <= 4 ? 4 : 1)
    for (int split = 0; split < splits; ++split) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const kernels::Floats4 values = partial(split, i);
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i][j] += values[j];
      }
    }
    return true;
  }

  TRIVET_DEVICE void store(const T& t, const kernels::Part& part, const kernels::RowPair& rows,
                           const kernels::TokenTile& tokens, const AllSums& sums, const float* scales) const {
    constexpr int kTiles = std::min(Pipe::kTokens / 8, 8);
#pragma unroll
    for (int first = 0; first < Pipe::kTokens / 8; first += kTiles) {
      const auto offset_of = [&](int i) { return 8 * (first + i / 2) + t.id() % 4 * 2 + i % 2; };
      std::array<kernels::Floats2, 2 * kTiles> values;
#pragma unroll
      for (int i = 0; i < 2 * kTiles; ++i) {
        const float scale = scales[offset_of(i)];
        values[i] = {{sums[first + i / 2][i % 2] * scale, sums[first + i / 2][2 + i % 2] * scale}};
      }
      rows.store<T>(
          product, part, values, [&](int i) { return tokens.first + offset_of(i); }, tokens.end);
    }
  }
};

template <class Pipe>
kernels::Grid grid_for(const kernels::Queue& queue, kernels::Product& product) {
  constexpr int kFewestSlabs = 4;
  constexpr int kMostSplits = 8;
  constexpr int kRows = 16 * Pipe::kWarps;
  constexpr int kPartials = kernels::Workspace::kPartialBytes / (sizeof(float) * kRows * Pipe::kTokens);
  const int token_tiles = product.token_tiles(Pipe::kTokens);
  const int row_tiles = kernels::assign_row_tiles(product, kRows);
  const int groups =
      std::min({queue.resident_groups * Pipe::kGroupsPerUnit, kPartials, kernels::Workspace::kSplitGroups});
  const int splits =
      std::min(groups / (token_tiles * row_tiles), product.columns / (kFewestSlabs * kSlabColumns));
  return {token_tiles, row_tiles, std::clamp(splits, 1, kMostSplits)};
}

template <class Pipe, class Format>
void launch_tensor_matmul(kernels::Queue& queue, kernels::Product product, const kernels::StagedInput& staged,
                          const kernels::Workspace& workspace) {
  using Kernel = TensorMatmul<Pipe, Format>;
  const kernels::Grid grid = grid_for<Pipe>(queue, product);
  CudaThread::launch(queue, Kernel{product, staged, workspace, grid.z}, grid, Kernel::kLocalBytes);
}

}  // namespace trivet::cuda
