// The launchers that the .cu files define.
#pragma once

#include "kernels/kernel_table.h"

namespace trivet::cuda {

kernels::KernelTable portable_kernels();

/// On the tensor cores of compute capability 7.5 and later.
kernels::MatrixKernels mma_kernels();
void mma_decode(kernels::Queue& queue, const AttentionOp& op, const kernels::Workspace& workspace);

/// On the tensor cores of compute capability 9.0 alone.
void wgmma_matmul(kernels::Queue& queue, const kernels::MatmulArgs& args,
                  const kernels::Workspace& workspace);

}  // namespace trivet::cuda
