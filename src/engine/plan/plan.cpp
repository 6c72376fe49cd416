#include "engine/plan/plan.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "engine/option_limits.h"
#include "engine/run/stage_contents.h"

namespace trivet {
namespace {

/// The most pages that the windows of so many consecutive tokens touch, wherever in a page they start.
int pages_for_window(const Capacity& capacity, int tokens) {
  if (capacity.window == 0) return 0;
  const int64_t pages = ceil_div(int64_t{capacity.window} + tokens, kPageTokens) + 1;
  return static_cast<int>(std::min<int64_t>(pages, capacity.pages_per_sequence()));
}

}  // namespace

int Capacity::step_sequences() const { return std::min(sequences, micro_batch); }

int Capacity::verify_tokens() const {
  if (max_draft_tokens == 0) return 0;
  const int run = 1 + max_draft_tokens;
  return std::max(run, std::min({step_sequences() * run, kMaxBatchedDraftTokens, micro_batch}));
}

int Capacity::top_logit_rows() const { return std::max(step_sequences(), verify_tokens()); }

int Capacity::pages_per_sequence() const { return ceil_div(context, kPageTokens); }

int Capacity::pages() const { return ceil_div(cache_tokens, kPageTokens) + sequences - 1; }

int Capacity::rewind_tokens() const { return std::max(kRewindTokens, 1 + max_draft_tokens); }

int Capacity::window_pages_per_sequence() const {
  return pages_for_window(*this, std::max(micro_batch, rewind_tokens()));
}

int Capacity::window_pages_per_snapshot() const { return pages_for_window(*this, rewind_tokens()); }

int Capacity::window_pages() const {
  return sequences * window_pages_per_sequence() + device_snapshots * window_pages_per_snapshot();
}

const StagePlan& Plan::head() const {
  return *std::ranges::find_if(stages, [](const StagePlan& stage) { return stage.part.outputs; });
}

uint64_t Plan::sum(uint64_t MemoryUse::*bytes) const {
  uint64_t total = 0;
  for (const StagePlan& stage : stages) total += stage.use.*bytes;
  return total;
}

uint64_t Plan::state_slot_bytes() const { return sum(&MemoryUse::state) / capacity.state_slots(); }

uint64_t Plan::window_page_bytes() const {
  return sum(&MemoryUse::windows) / std::max(capacity.window_pages(), 1);
}

uint64_t Plan::snapshot_bytes() const {
  return state_slot_bytes() + capacity.window_pages_per_snapshot() * window_page_bytes();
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
