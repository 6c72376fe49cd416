#include "backends/cuda/tensor_cores/narrow_matmul.cuh"

#include "backends/cuda/kernels.h"
#include "kernels/matrix/kernels.h"

namespace trivet::cuda {
namespace {

void mma_matmul(kernels::Queue& queue, const kernels::MatmulArgs& args, const kernels::Workspace& workspace) {
  const auto staged = kernels::stage_input<CudaThread, SlabOrder>(queue, args, workspace);
  if (suits_narrow_matmul(args)) return narrow_matmul(queue, args, staged);
  kernels::multiply_staged<CudaThread, MmaUnit>(queue, args, staged, workspace);
}

}  // namespace

kernels::MatrixKernels mma_kernels() {
  return {mma_matmul, kernels::matrix_attention<CudaThread, MmaUnit>,
          kernels::matrix_delta<CudaThread, MmaUnit>, kernels::matrix_latent_attention<CudaThread, MmaUnit>};
}

}  // namespace trivet::cuda
