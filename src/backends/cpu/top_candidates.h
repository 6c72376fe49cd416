#pragma once

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

void top_candidates(const TopCandidatesOp& op, ThreadPool& pool);

}  // namespace trivet::cpu
