#include "backends/cuda/wgmma_loop.cuh"

#include "backends/cuda/async_barrier.cuh"
#include "backends/cuda/kernels.h"
#include "backends/cuda/narrow_matmul.cuh"
#include "backends/cuda/wgmma.cuh"

namespace trivet::cuda {
namespace {

/// Slabs arrive in a ring by bulk copies. Half a slab's products run while the next half is decoded.
template <int kTileTokens, int kStages, int kGroups>
class WarpGroupPipe {
 public:
  static constexpr int kTokens = kTileTokens;
  static constexpr int kWarps = 8;
  static constexpr int kGroupsPerUnit = kGroups;
  static constexpr int kStageBytes = kTokens * kSlabBytesPerToken;
  static constexpr int kLocalBytes = kStages * (kStageBytes + 2 * sizeof(AsyncBarrier));
  using AllSums = std::array<Sums, kTokens / 8>;

  TRIVET_DEVICE WarpGroupPipe(const CudaThread& t, const std::byte* input, int slab_stride, int slabs)
      : t_(t), input_(input), slab_stride_(slab_stride), slabs_(slabs) {
    if (t.id() == 0) {
      for (int slab = 0; slab < kStages; ++slab) {
        filled(slab).start(1);
        emptied(slab).start(kWarps);
        if (slab < slabs) fetch(slab);
      }
    }
    t.barrier();
  }

  TRIVET_DEVICE void begin(int slab) const {
    // The stage that is refilled was released half a slab ago, so this wait is seldom long.
    const int old = slab - 2;
    if (t_.id() == 0 && old >= 0 && old + kStages < slabs_) {
      emptied(old).wait_for_phase(old / kStages);
      fetch(old + kStages);
    }
    __syncwarp();
    filled(slab).wait_for_phase(slab / kStages);
  }

  TRIVET_DEVICE void multiply(int slab, int half, std::array<Fragment, 4>& fragments, AllSums& sums) const {
    const uint64_t tiles = describe_tiles(stage(slab), SlabOrder::kTileBytes, SlabOrder::kEightTokensBytes);
#pragma unroll
    for (int i = 0; i < 16; ++i) pin(fragments[i / 4][i % 4]);
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < 4; ++i)
      wgmma(sums, fragments[i], tiles + (4 * half + i) * (2 * SlabOrder::kTileBytes >> 4));
    wgmma_commit();
    wgmma_wait<1>();
    if (half == 0 && slab > 0 && t_.id() % 32 == 0) emptied(slab - 1).arrive();
  }

  TRIVET_DEVICE void finish(AllSums& sums) const {
    wgmma_wait<0>();
#pragma unroll
    for (int i = 0; i < kTokens / 2; ++i) pin(sums[i / 4][i % 4]);
  }

 private:
  static constexpr int stage_of(int slab) { return static_cast<int>(static_cast<uint32_t>(slab) % kStages); }

  TRIVET_DEVICE std::byte* stage(int slab) const { return t_.local() + stage_of(slab) * kStageBytes; }

  TRIVET_DEVICE AsyncBarrier& filled(int slab) const {
    return kernels::element<AsyncBarrier>(t_.local() + kStages * kStageBytes, 2 * stage_of(slab));
  }

  TRIVET_DEVICE AsyncBarrier& emptied(int slab) const { return (&filled(slab))[1]; }

  TRIVET_DEVICE void fetch(int slab) const {
    filled(slab).arrive_with_copy(stage(slab), kernels::row_at(input_, slab, slab_stride_), kStageBytes);
  }

  CudaThread t_;
  const std::byte* input_;
  int slab_stride_;
  int slabs_;
};

using NarrowPipe = WarpGroupPipe<32, 8, 2>;
using MiddlePipe = WarpGroupPipe<128, 5, 1>;
using WidePipe = WarpGroupPipe<256, 3, 1>;

/// Roughly how long a pipe takes. A slab costs as much as its tokens and 60 more, and the end of a tile as
/// much as four slabs.
template <class Pipe>
int cost(const kernels::Queue& queue, kernels::Product product) {
  const kernels::Grid grid = kernels::split_k_grid<PipeTile<Pipe>>(queue, product);
  // Some groups are larger than usual, and most of a grid's spare tiles are empty.
  const int likely_tiles =
      product.groups.most_groups * ceil_div(product.groups.usual_tokens * 5 / 4, Pipe::kTokens);
  const int waves =
      ceil_div((product.grouped() ? likely_tiles : grid.x) * grid.y * grid.z, queue.resident_groups);
  return waves * (ceil_div(product.columns, kSlabColumns * grid.z) + 4) * (Pipe::kTokens + 60);
}

}  // namespace

void wgmma_matmul(kernels::Queue& queue, const kernels::Product& whole, const kernels::Workspace& workspace) {
  const auto staged = kernels::stage_input<CudaThread, SlabOrder>(queue, whole, workspace);
  if (suits_narrow_matmul(whole)) return narrow_matmul(queue, whole, staged);
  kernels::for_each_format(whole, [&]<class Format>(Format, const kernels::Product& product) {
    const int middle = cost<MiddlePipe>(queue, product);
    if (product.tokens <= NarrowPipe::kTokens || cost<NarrowPipe>(queue, product) < middle)
      return launch_tensor_matmul<NarrowPipe, Format>(queue, product, staged, workspace);
    // Float weights leave no registers for the wide tile.
    if constexpr (kernels::Quantized<Format>) {
      if (cost<WidePipe>(queue, product) < middle)
        return launch_tensor_matmul<WidePipe, Format>(queue, product, staged, workspace);
    }
    launch_tensor_matmul<MiddlePipe, Format>(queue, product, staged, workspace);
  });
}

}  // namespace trivet::cuda
