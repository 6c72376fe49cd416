#pragma once

#include "base/thread_pool.h"
#include "ops/experts.h"

namespace trivet::cpu {

void route(const RouteOp& op, ThreadPool& pool);
void mix_experts(const MixExpertsOp& op, ThreadPool& pool);

}  // namespace trivet::cpu
