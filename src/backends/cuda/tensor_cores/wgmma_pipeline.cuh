#pragma once

#include "backends/cuda/ptx/async_barrier.cuh"
#include "backends/cuda/ptx/wgmma.cuh"
#include "backends/cuda/tensor_cores/slabs.cuh"

namespace trivet::cuda {

/// Brings slabs of the input into a ring of kStages buffers by bulk copies, and multiplies them. Half a slab
/// is multiplied while the next half's weights are decoded. Call `begin` and then `multiply` for both halves
/// of each slab, and `finish` before reading the sums.
template <int kTileTokens, int kStages, int kGroups>
class WgmmaPipeline {
 public:
  static constexpr int kTokens = kTileTokens;
  static constexpr int kWarps = 8;
  static constexpr int kRows = 16 * kWarps;
  static constexpr int kGroupsPerUnit = kGroups;
  static constexpr int kStageBytes = kTokens * kSlabBytesPerToken;
  static constexpr int kLocalBytes = kStages * (kStageBytes + 2 * sizeof(AsyncBarrier));
  using AllSums = std::array<Sums, kTokens / 8>;

  TRIVET_DEVICE WgmmaPipeline(const CudaThread& t, const std::byte* input, int slab_stride, int slabs)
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

}  // namespace trivet::cuda
