// The matmul on tensor cores for up to 16 tokens, where reading the weights is most of the cost.
#pragma once

#include "backends/cuda/tensor_cores/slabs.cuh"

namespace trivet::cuda {

inline bool suits_narrow_matmul(const kernels::MatmulArgs& args) {
  return !args.grouped() && args.tokens <= 16;
}

/// The input is staged in SlabOrder.
void narrow_matmul(kernels::Queue& queue, const kernels::MatmulArgs& args,
                   const kernels::StagedInput& staged);

}  // namespace trivet::cuda
