#pragma once

#include "base/thread_pool.h"
#include "ops/hyper.h"

namespace trivet::cpu {

/// A token's sums depend on the number of slabs, but not on the other tokens.
void hyper_product(const HyperProductOp& op, ThreadPool& pool);

}  // namespace trivet::cpu
