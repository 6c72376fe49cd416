#include "backends/cuda/narrow_matmul.cuh"

#include "backends/cuda/kernels.h"
#include "kernels/matrix/kernels.h"

namespace trivet::cuda {
namespace {

void mma_matmul(kernels::Queue& queue, const kernels::Product& product, const kernels::Workspace& workspace) {
  const auto staged = kernels::stage_input<CudaThread, SlabOrder>(queue, product, workspace);
  if (suits_narrow_matmul(product)) return narrow_matmul(queue, product, staged);
  kernels::multiply_staged<CudaThread, MmaUnit>(queue, product, staged, workspace);
}

}  // namespace

kernels::MatrixKernels mma_kernels() {
  return {mma_matmul, kernels::matrix_attention<CudaThread, MmaUnit>,
          kernels::matrix_delta<CudaThread, MmaUnit>};
}

}  // namespace trivet::cuda
