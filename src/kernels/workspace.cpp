#include "kernels/workspace.h"

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"

namespace trivet::kernels {
namespace {

constexpr size_t kCounterBytes = Workspace::kSplitGroups * sizeof(int);

}  // namespace

Workspace Workspace::in(const Span& memory) {
  return {memory.as<int>(), memory.data + kCounterBytes, memory.data + kCounterBytes + kPartialBytes};
}

Span Workspace::counters_in(const Span& memory) { return memory.slice(0, kCounterBytes); }

size_t Workspace::bytes(const OpLimits& limits) {
  const size_t staged_row = sizeof(float) + sizeof(uint16_t) * round_up(limits.columns, kTileColumns);
  const size_t staged = staged_row * round_up(limits.tokens, kTileTokens);
  const size_t search_row = 1 + kSegments + shortlist_capacity(limits.vocabulary, TopCandidatesOp::kMaxCount);
  const size_t search = sizeof(uint64_t) * search_row * limits.sequences;
  return kCounterBytes + kPartialBytes + std::max(staged, search);
}

}  // namespace trivet::kernels
