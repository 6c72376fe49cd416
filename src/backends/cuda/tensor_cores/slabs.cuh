// What the matmuls on tensor cores share. kernels/matrix/matmul.h describes the slabs.
#pragma once

#include "backends/cuda/tensor_cores/mma_unit.cuh"
#include "kernels/matrix/matmul.h"

namespace trivet::cuda {

using kernels::kSlabBytesPerToken;
using kernels::kSlabColumns;

/// Eight tokens' units make an 8 x 8 tile, which tensor cores read.
struct SlabOrder : kernels::SlabOrder<MmaUnit> {
  static constexpr int kTileBytes = kernels::kBandBytes / 2;
};

/// A slab is half of a block of 256 weights, so the block's scales are read twice, and worth caching.
using SlabReader = kernels::Rereading<CudaThread>;

/// A lane's part of multiplication i of a slab, from its chunks of two rows.
template <class Format>
TRIVET_DEVICE Fragment fragment_of(const typename Format::Decoded& upper,
                                   const typename Format::Decoded& lower, int i) {
  const kernels::Words2 a = four_f16<Format>(upper, i);
  const kernels::Words2 b = four_f16<Format>(lower, i);
  return {a[0], b[0], a[1], b[1]};
}

}  // namespace trivet::cuda
