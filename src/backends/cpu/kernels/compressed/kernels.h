#pragma once

#include "base/thread_pool.h"
#include "ops/compressed.h"

namespace trivet::cpu::compressed {

void compress(const CompressOp& op, ThreadPool& pool);
void choose_entries(const ChooseEntriesOp& op, ThreadPool& pool);
void attention(const CompressedAttentionOp& op, ThreadPool& pool);

}  // namespace trivet::cpu::compressed
