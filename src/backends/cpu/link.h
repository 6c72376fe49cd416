#pragma once

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

void checksum(const ChecksumOp& op, ThreadPool& pool);
void add(const AddOp& op);

}  // namespace trivet::cpu
