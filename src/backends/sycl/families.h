// The factories of the op families. Each is compiled once for every sub-group width in TRIVET_SYCL_WIDTHS.
#pragma once

#include "kernels/families.h"

namespace trivet::sycl_backend {

template <int kWidth>
std::unique_ptr<CompressedOps> compressed_ops(kernels::Queue& queue);
template <int kWidth>
std::unique_ptr<ExpertOps> expert_ops(kernels::Queue& queue, const kernels::KernelTable& table,
                                      const kernels::Workspace& workspace);
template <int kWidth>
std::unique_ptr<HyperOps> hyper_ops(kernels::Queue& queue);
template <int kWidth>
std::unique_ptr<RecurrentOps> recurrent_ops(kernels::Queue& queue, kernels::ChunkedDelta chunked);

}  // namespace trivet::sycl_backend
