// What the .cu files offer.
#pragma once

#include "kernels/kernel_table.h"

namespace trivet::cuda {

kernels::KernelTable portable_kernels();

/// On the tensor cores of compute capability 7.5 and later.
void mma_matmul(kernels::Queue& queue, const kernels::Product& product, const kernels::Workspace& workspace);
void mma_attention(kernels::Queue& queue, const AttentionOp& op);
void mma_decode(kernels::Queue& queue, const AttentionOp& op, const kernels::Workspace& workspace);
kernels::MatrixKernels mma_shared();

/// On those of compute capability 9.0 alone.
void wgmma_matmul(kernels::Queue& queue, const kernels::Product& product,
                  const kernels::Workspace& workspace);

}  // namespace trivet::cuda
