#include "engine/plan.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "engine/stage_contents.h"

namespace trivet {

int Capacity::step_sequences() const { return std::min(sequences, micro_batch); }

int Capacity::pages_per_sequence() const { return ceil_div(context, kPageTokens); }

uint64_t MemoryUse::pinned() const {
  return std::accumulate(pinned_slabs.begin(), pinned_slabs.end(), uint64_t{0});
}

uint64_t MemoryUse::largest_slab() const { return slabs.empty() ? 0 : std::ranges::max(slabs); }

StagePlan plan_stage(const Model& model, const Capacity& capacity, const Target& target, StagePart part) {
  StageMemory memory(capacity, target);
  const StageContents contents(model, capacity, part, memory);
  return {target, part, memory.use()};
}

}  // namespace trivet
