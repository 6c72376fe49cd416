// The factories of the op families. Their definitions in kernels/ are compiled once for each instruction set.
#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

std::unique_ptr<CompressedOps> compressed_ops(ThreadPool& pool);
std::unique_ptr<ExpertOps> expert_ops(ThreadPool& pool);
std::unique_ptr<HyperOps> hyper_ops(ThreadPool& pool);
std::unique_ptr<RecurrentOps> recurrent_ops(ThreadPool& pool);

}  // namespace trivet::cpu
