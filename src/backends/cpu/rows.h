// The ops that pick rows out of a table.
#pragma once

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

void embed(const EmbedOp& op, ThreadPool& pool);
void gather(const GatherOp& op, ThreadPool& pool);

}  // namespace trivet::cpu
