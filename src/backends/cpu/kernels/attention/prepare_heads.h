#pragma once

#include <cstddef>

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

/// Where a query starts in q. `head` is token * heads + head within the token.
inline float* query_at(const AttentionOp& op, ptrdiff_t head) { return op.q + head * op.query_stride(); }

size_t prepare_workspace_bytes(const OpLimits& limits);

/// The first step of attention: normalizes and rotates q in place, does the same to k, and stores k and v.
void prepare_heads(const AttentionOp& op, ThreadPool& pool, std::byte* workspace);

}  // namespace trivet::cpu
