#pragma once

#include <cstddef>

#include "base/thread_pool.h"
#include "device/ops.h"

namespace trivet::cpu {

size_t prepare_workspace_bytes(const OpLimits& limits);

/// The first step of attention: normalizes and rotates q in place, does the same to k, and stores k and v.
void prepare_heads(const AttentionOp& op, ThreadPool& pool, std::byte* workspace);

}  // namespace trivet::cpu
