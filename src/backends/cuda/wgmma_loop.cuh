// The matmul of kernels/matrix/matmul.h, in the loop that Hopper's asynchronous instructions need.
//
// A Pipe brings the input through local memory and multiplies. It has kTokens, kWarps and kLocalBytes, and:
//   Pipe(t, first slab, distance between slabs, slabs)
//   begin(slab)               the slab's input is in local memory afterwards
//   multiply(slab, half, fragments, sums)
//   finish(sums)              the sums are complete afterwards
#pragma once

#include "backends/cuda/slabs.cuh"

namespace trivet::cuda {

template <class Pipe>
struct PipeTile {
  static constexpr int kRows = 16 * Pipe::kWarps;
  static constexpr int kTokens = Pipe::kTokens;
  static constexpr int kGroupsPerUnit = Pipe::kGroupsPerUnit;
};

template <class Pipe, class Format>
struct TensorMatmul {
  using T = CudaThread;
  static constexpr int kThreads = 32 * Pipe::kWarps;
  /// Local memory holds the pipe, the tokens' scales and a flag.
  static constexpr int kFlagOffset = Pipe::kLocalBytes + sizeof(float) * Pipe::kTokens;
  static constexpr int kLocalBytes = kFlagOffset + sizeof(int);
  static_assert(kernels::Workspace::kTileTokens % Pipe::kTokens == 0);
  static constexpr int kGroupsPerUnit = Format::kRegisters <= 9 ? Pipe::kGroupsPerUnit : 1;
  static constexpr bool kWaitsItself = true;

  using AllSums = std::array<Sums, Pipe::kTokens / 8>;

  kernels::Product product;
  kernels::StagedInput staged;
  kernels::SplitK split;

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
    const int first_slab = split.bound(t, all_slabs, 0);
    const int slabs = split.bound(t, all_slabs, 1) - first_slab;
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
    if (split.add_up<kThreads>(t, sums, kernels::element<int>(t.local() + kFlagOffset, 0)))
      store(t, part, rows, tokens, sums, scales);
  }

 private:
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

template <class Pipe, class Format>
void launch_tensor_matmul(kernels::Queue& queue, kernels::Product product, const kernels::StagedInput& staged,
                          const kernels::Workspace& workspace) {
  using Kernel = TensorMatmul<Pipe, Format>;
  const kernels::Grid grid = kernels::split_k_grid<PipeTile<Pipe>>(queue, product);
  CudaThread::launch(queue, Kernel{product, staged, {workspace, grid}}, grid, Kernel::kLocalBytes);
}

}  // namespace trivet::cuda
