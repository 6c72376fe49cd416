#include "backends/cuda/tensor_matmul.cuh"

#include "backends/cuda/kernels.h"
#include "backends/cuda/narrow_matmul.cuh"

namespace trivet::cuda {
namespace {

/// Each warp multiplies by itself. The next slab waits in registers while this one is read from local memory.
class WarpPipe {
 public:
  static constexpr int kTokens = 64;
  static constexpr int kWarps = 8;
  static constexpr int kGroupsPerUnit = 2;
  static constexpr int kStageBytes = kTokens * kSlabBytesPerToken;
  static constexpr int kLocalBytes = 2 * kStageBytes;

  TRIVET_DEVICE WarpPipe(const CudaThread& t, const std::byte* input, int slab_stride, int slabs)
      : t_(t), input_(input), slab_stride_(slab_stride), slabs_(slabs) {
    fetch(0);
  }

  TRIVET_DEVICE void begin(int slab) {
#pragma unroll
    for (int i = 0; i < kUnits; ++i) kernels::element<Words4>(stage(slab), i * kThreads + t_.id()) = next_[i];
    t_.barrier();
    if (slab + 1 < slabs_) fetch(slab + 1);
  }

  TRIVET_DEVICE void multiply(int slab, int half, const std::array<Fragment, 4>& fragments,
                              std::array<Sums, kTokens / 8>& sums) const {
    const std::byte* own_row = stage(slab) + 8 * half * SlabOrder::kTileBytes + t_.id() % 32 * 16;
#pragma unroll
    for (int step = 0; step < 4; step += 2) {
#pragma unroll
      for (int eight = 0; eight < kTokens / 8; ++eight) {
        const auto tiles = load_tiles<false>(own_row + eight * SlabOrder::kEightTokensBytes +
                                             2 * step * SlabOrder::kTileBytes);
        mma(sums[eight], fragments[step], tiles[0], tiles[1]);
        mma(sums[eight], fragments[step + 1], tiles[2], tiles[3]);
      }
    }
  }

  TRIVET_DEVICE void finish(std::array<Sums, kTokens / 8>& /*sums*/) const {}

 private:
  static constexpr int kThreads = 32 * kWarps;
  static constexpr int kUnits = kStageBytes / sizeof(Words4) / kThreads;

  TRIVET_DEVICE std::byte* stage(int slab) const { return t_.local() + slab % 2 * kStageBytes; }

  TRIVET_DEVICE void fetch(int slab) {
    const std::byte* source = kernels::row_at(input_, slab, slab_stride_);
#pragma unroll
    for (int i = 0; i < kUnits; ++i) next_[i] = kernels::element<Words4>(source, i * kThreads + t_.id());
  }

  CudaThread t_;
  const std::byte* input_;
  int slab_stride_;
  int slabs_;
  std::array<Words4, kUnits> next_;
};

}  // namespace

void mma_matmul(kernels::Queue& queue, const kernels::Product& whole, const kernels::Workspace& workspace) {
  const auto staged = kernels::stage_input<CudaThread, SlabOrder>(queue, whole, workspace);
  if (suits_narrow_matmul(whole)) return narrow_matmul(queue, whole, staged);
  kernels::for_each_format(whole, [&]<class Format>(Format, const kernels::Product& product) {
    launch_tensor_matmul<WarpPipe, Format>(queue, product, staged, workspace);
  });
}

}  // namespace trivet::cuda
