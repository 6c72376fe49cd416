// The matmul of kernels/matrix/matmul.h, in the loop that Hopper's asynchronous instructions need.
#include "backends/cuda/tensor_cores/wgmma_pipeline.cuh"

#include "backends/cuda/kernels.h"
#include "backends/cuda/tensor_cores/narrow_matmul.cuh"

namespace trivet::cuda {

/// `Pipeline` is a WgmmaPipeline, which sets the tile's size.
template <class Pipeline, class Format>
struct WgmmaMatmul {
  using T = CudaThread;
  static constexpr int kThreads = 32 * Pipeline::kWarps;
  /// Local memory holds the pipeline, the tokens' scales and a flag.
  static constexpr int kFlagOffset = Pipeline::kLocalBytes + sizeof(float) * Pipeline::kTokens;
  static constexpr int kLocalBytes = kFlagOffset + sizeof(int);
  static_assert(kernels::Workspace::kTileTokens % Pipeline::kTokens == 0);
  static constexpr int kGroupsPerUnit = Format::kRegisters <= 9 ? Pipeline::kGroupsPerUnit : 1;
  static constexpr bool kOverlapsPrevious = true;

  using AllSums = std::array<Sums, Pipeline::kTokens / 8>;

  kernels::MatmulArgs args;
  kernels::StagedInput staged;
  kernels::SplitK split;

  TRIVET_DEVICE void operator()(const T& t) const {
    kernels::run_part<Format>(*this, t, args.part_of(t.group().y));
  }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const kernels::Part& part) const {
    const auto format = kernels::format_for<F>(part.weights.type);
    const kernels::TokenTile tokens = args.token_tile(Pipeline::kTokens, t.group().x);
    if (tokens.is_empty()) return t.wait_for_previous();
    const int warp_in_part = (t.group().y - part.first_group) * Pipeline::kWarps + t.id() / 32;
    const auto rows = kernels::RowPair::at<8>(args, warp_in_part, t.id() % 32 / 4);
    const std::byte* first_row = rows.template weights<F>(args, part, 0, tokens.matrix);
    const std::byte* second_row = rows.template weights<F>(args, part, 1, tokens.matrix);
    const int chunks = kernels::chunks_in(args.columns);
    const int all_slabs = staged.padded_columns / kSlabColumns;
    const int first_slab = split.bound(t, all_slabs, 0);
    const int slabs = split.bound(t, all_slabs, 1) - first_slab;
    const int slab_stride = staged.padded_tokens * kSlabBytesPerToken;
    // Past the row's end the last chunk is read again, and multiplied by zeros.
    const auto chunk_of = [&](int slab) {
      return std::min(4 * (first_slab + slab) + t.id() % 4, chunks - 1);
    };

    auto first = format.template load<SlabReader>(first_row, chunks, chunk_of(0));
    auto second = format.template load<SlabReader>(second_row, chunks, chunk_of(0));
    t.wait_for_previous();
    float* scales = reinterpret_cast<float*>(t.local() + Pipeline::kLocalBytes);
    if (t.id() < Pipeline::kTokens)
      scales[t.id()] = staged.scales[tokens.first + t.id()] / kernels::kF16WeightScale<F>;
    Pipeline pipeline(
        t, kernels::row_at(staged.f16s, first_slab, slab_stride) + tokens.first * kSlabBytesPerToken,
        slab_stride, slabs);

    AllSums sums{};
    for (int slab = 0; slab < slabs; ++slab) {
      const auto upper = format.template decode<T>(first, chunk_of(slab));
      const auto lower = format.template decode<T>(second, chunk_of(slab));
      first = format.template load<SlabReader>(first_row, chunks, chunk_of(slab + 1));
      second = format.template load<SlabReader>(second_row, chunks, chunk_of(slab + 1));
      pipeline.begin(slab);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        std::array<Fragment, 4> fragments;
#pragma unroll
        for (int i = 0; i < 4; ++i) fragments[i] = fragment_of<F>(upper, lower, 4 * half + i);
        pipeline.multiply(slab, half, fragments, sums);
      }
    }
    pipeline.finish(sums);
    if (split.add_up<kThreads>(t, sums, kernels::element<int>(t.local() + kFlagOffset, 0)))
      store(t, part, rows, tokens, sums, scales);
  }

 private:
  TRIVET_DEVICE void store(const T& t, const kernels::Part& part, const kernels::RowPair& rows,
                           const kernels::TokenTile& tokens, const AllSums& sums, const float* scales) const {
    constexpr int kTiles = std::min(Pipeline::kTokens / 8, 8);
#pragma unroll
    for (int first = 0; first < Pipeline::kTokens / 8; first += kTiles) {
      const auto offset_of = [&](int i) { return 8 * (first + i / 2) + t.id() % 4 * 2 + i % 2; };
      std::array<kernels::Floats2, 2 * kTiles> values;
#pragma unroll
      for (int i = 0; i < 2 * kTiles; ++i) {
        const float scale = scales[offset_of(i)];
        values[i] = {{sums[first + i / 2][i % 2] * scale, sums[first + i / 2][2 + i % 2] * scale}};
      }
      rows.store<T>(
          args, part, values, [&](int i) { return tokens.first + offset_of(i); }, tokens.end);
    }
  }
};

namespace {

template <class Pipeline, class Format>
void launch_wgmma(kernels::Queue& queue, kernels::MatmulArgs args, const kernels::StagedInput& staged,
                  const kernels::Workspace& workspace) {
  using Kernel = WgmmaMatmul<Pipeline, Format>;
  const kernels::Grid grid = kernels::split_k_grid<Pipeline>(queue, args);
  CudaThread::launch(queue, Kernel{args, staged, {workspace, grid}}, grid, Kernel::kLocalBytes);
}

using NarrowPipeline = WgmmaPipeline<32, 8, 2>;
using MiddlePipeline = WgmmaPipeline<128, 5, 1>;
using WidePipeline = WgmmaPipeline<256, 3, 1>;

/// A rough cost model for choosing the tile size. A slab costs its number of tokens plus 60, and a tile's
/// epilogue as much as four slabs.
template <class Pipeline>
int cost(const kernels::Queue& queue, kernels::MatmulArgs args) {
  const kernels::Grid grid = kernels::split_k_grid<Pipeline>(queue, args);
  // For experts: allow for groups a quarter larger than the average, and ignore the grid's empty tiles.
  const int likely_tiles =
      args.groups.most_groups * ceil_div(args.groups.usual_tokens * 5 / 4, Pipeline::kTokens);
  const int waves =
      ceil_div((args.grouped() ? likely_tiles : grid.x) * grid.y * grid.z, queue.resident_groups);
  return waves * (ceil_div(args.columns, kSlabColumns * grid.z) + 4) * (Pipeline::kTokens + 60);
}

}  // namespace

void wgmma_matmul(kernels::Queue& queue, const kernels::MatmulArgs& whole,
                  const kernels::Workspace& workspace) {
  const auto staged = kernels::stage_input<CudaThread, SlabOrder>(queue, whole, workspace);
  if (suits_narrow_matmul(whole)) return narrow_matmul(queue, whole, staged);
  kernels::for_each_format(whole, [&]<class Format>(Format, const kernels::MatmulArgs& args) {
    const int middle = cost<MiddlePipeline>(queue, args);
    if (args.tokens <= NarrowPipeline::kTokens || cost<NarrowPipeline>(queue, args) < middle)
      return launch_wgmma<NarrowPipeline, Format>(queue, args, staged, workspace);
    // Float weights leave no registers for the wide tile.
    if constexpr (kernels::Quantized<Format>) {
      if (cost<WidePipeline>(queue, args) < middle)
        return launch_wgmma<WidePipeline, Format>(queue, args, staged, workspace);
    }
    launch_wgmma<MiddlePipeline, Format>(queue, args, staged, workspace);
  });
}

}  // namespace trivet::cuda
