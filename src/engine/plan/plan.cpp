#include "engine/plan/plan.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "engine/run/stage_contents.h"

namespace trivet {

int Capacity::step_sequences() const { return std::min(sequences, micro_batch); }

int Capacity::top_logit_rows() const { return std::max(step_sequences(), 1 + max_draft_tokens); }

int Capacity::pages_per_sequence() const { return ceil_div(context, kPageTokens); }

int Capacity::pages() const { return ceil_div(pool, kPageTokens) + sequences - 1; }

int Capacity::ring_pages() const {
  return static_cast<int>(
      std::min<int64_t>(ceil_div(int64_t{window} + micro_batch, kPageTokens) + 1, pages_per_sequence()));
}

const StagePlan& Plan::head() const {
  return *std::ranges::find_if(stages, [](const StagePlan& stage) { return stage.part.outputs; });
}

uint64_t Plan::sum(uint64_t MemoryUse::*bytes) const {
  uint64_t total = 0;
  for (const StagePlan& stage : stages) total += stage.use.*bytes;
  return total;
}

uint64_t MemoryUse::pinned() const {
  return std::accumulate(pinned_slabs.begin(), pinned_slabs.end(), host_experts);
}

uint64_t MemoryUse::largest_slab() const { return slabs.empty() ? 0 : std::ranges::max(slabs); }

StagePlan plan_stage(const Model& model, const Capacity& capacity, const DeviceBudget& budget,
                     const StagePart& part) {
  StageMemory memory(capacity, budget, part);
  const StageContents contents(model, capacity, part, memory);
  return {budget, part, memory.use()};
}

}  // namespace trivet
