#pragma once

#include "base/thread_pool.h"
#include "ops/experts.h"

namespace trivet::cpu::gpu_layout {

/// HostStream::mix_experts_in_gpu_layout.
void mix_experts(const MixExpertsOp& op, ThreadPool& pool, const std::function<void()>& meanwhile);

}  // namespace trivet::cpu::gpu_layout
