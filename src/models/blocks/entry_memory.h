// The memory of a compressor and of an indexer, which keep and choose one entry for each block of positions.
#pragma once

#include <algorithm>

#include "models/weights/model_memory.h"
#include "ops/compressed.h"

namespace trivet {

/// Gives the op its state and its pages.
inline CompressOp with_memory(CompressOp op, ModelMemory& memory) {
  const State state = memory.state(op.state_bytes());
  op.unfinished = {reinterpret_cast<float*>(state.slots), state.slot_bytes};
  op.entries.pages = reinterpret_cast<uint16_t*>(memory.pages(op.entries.page_bytes()));
  return op;
}

/// Gives the op arrays for its queries, its scores and its result.
inline ChooseEntriesOp with_memory(ChooseEntriesOp op, ModelMemory& memory) {
  // 32 MiB. A score for every pair of a step's token and a block would take 512 MiB at a context of a
  // million.
  constexpr int kMaxScores = 1 << 23;
  op.most_entries = std::max(1, op.keys.count(memory.limits().context));
  op.score_rows = std::clamp(kMaxScores / op.most_entries, 1, memory.limits().tokens);
  op.queries = memory.activations("index queries", op.heads * op.keys.size);
  op.chosen = reinterpret_cast<int32_t*>(memory.activations("chosen blocks", op.count));
  op.scores = reinterpret_cast<float*>(
      memory.scratch("index scores", sizeof(float) * op.score_rows * op.most_entries));
  return op;
}

}  // namespace trivet
