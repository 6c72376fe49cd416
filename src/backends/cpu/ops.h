#pragma once

#include <cstddef>
#include <memory>

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

std::unique_ptr<Ops> create_ops(ThreadPool& pool, std::byte* workspace);

}  // namespace trivet::cpu
