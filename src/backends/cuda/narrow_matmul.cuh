// The product on tensor cores for a few tokens, where reading the weights is most of the cost.
#pragma once

#include "backends/cuda/slabs.cuh"

namespace trivet::cuda {

inline bool suits_narrow_matmul(const kernels::Product& product) {
  return !product.grouped() && product.tokens <= 16;
}

/// The input is staged in SlabOrder.
void narrow_matmul(kernels::Queue& queue, const kernels::Product& product,
                   const kernels::StagedInput& staged);

}  // namespace trivet::cuda
