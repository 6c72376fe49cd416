#pragma once

#include "kernels/families.h"

namespace trivet::cuda {

std::unique_ptr<CompressedOps> compressed_ops(kernels::Queue& queue);
std::unique_ptr<ExpertOps> expert_ops(kernels::Queue& queue, const kernels::KernelTable& table,
                                      const kernels::Workspace& workspace);
std::unique_ptr<HyperOps> hyper_ops(kernels::Queue& queue);
std::unique_ptr<RecurrentOps> recurrent_ops(kernels::Queue& queue, kernels::ChunkedDelta chunked);

/// The variant whose delta rule reads prompts in chunks on the tensor cores, from compute capability 8.0.
inline constexpr const char* kAmpereDelta = "ampere-delta";
bool ampere_delta(kernels::Queue& queue, const DeltaRuleOp& op);

/// The variant that takes BF16 streams through a cluster of work-groups, from compute capability 9.0.
inline constexpr const char* kClusterMhc = "cluster-mhc";
std::unique_ptr<HyperOps> cluster_hyper_ops(kernels::Queue& queue);

}  // namespace trivet::cuda
