// The launchers that the .hip files define. Each picks the wave width that its HipQueue names.
#pragma once

#include <string_view>

#include "kernels/kernel_table.h"

namespace trivet::hip {

kernels::KernelTable portable_kernels(const kernels::Queue& queue);
/// For a name that `matrix_unit_of` gives.
kernels::MatrixKernels matrix_kernels(std::string_view unit);

std::unique_ptr<CompressedOps> compressed_ops(kernels::Queue& queue);
std::unique_ptr<ExpertOps> expert_ops(kernels::Queue& queue, const kernels::KernelTable& table,
                                      const kernels::Workspace& workspace);
std::unique_ptr<HyperOps> hyper_ops(kernels::Queue& queue);
std::unique_ptr<RecurrentOps> recurrent_ops(kernels::Queue& queue, kernels::ChunkedDelta chunked);

}  // namespace trivet::hip
