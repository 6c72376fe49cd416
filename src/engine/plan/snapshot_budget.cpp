#include "engine/plan/snapshot_budget.h"

#include <algorithm>

#include "base/search.h"
#include "engine/plan/host_budget.h"

namespace trivet {
namespace {

/// The latest turns of so many chats are cached, even if fewer run at once.
constexpr int kCachedChats = 8;

// Before the context grows, snapshots may take 1 / n of a device's spare memory.
/// For recurrent state's snapshots of one draft and one turn, without which going back goes through the host.
constexpr uint64_t kEssentialDivisor = 2;
constexpr uint64_t kUsualDivisor = 16;

/// The KV cache takes at most a third of the host's spare memory, so with this the two take at most half.
constexpr uint64_t kHostDivisor = 4;
/// Where snapshots are small, the host keeps up to this many for each sequence, within this many bytes.
constexpr uint64_t kMaxExtraHostSnapshots = 8;
constexpr uint64_t kMaxExtraHostBytes = uint64_t{2} << 30;

int wanted_for_prompts(const EngineOptions& options) {
  if (!options.caches_prompts) return 0;
  if (options.one_reply) return kSnapshotsPerTurn;
  // The last one is for a system prompt that the chats share.
  return kSnapshotsPerTurn * std::max(options.sequences, kCachedChats) + 1;
}

/// A window needs no snapshot to undo a draft, and neither does state that commits it.
int wanted_for_drafts(const Plan& plan) {
  return plan.has_state() && plan.capacity.max_draft_tokens > 0 && !plan.capacity.commits_drafts ? 1 : 0;
}

int wanted_on_device(const EngineOptions& options, const Plan& plan) {
  if (plan.snapshot_bytes() == 0) return 0;
  // While a turn runs, the prefix cache still holds the snapshots that the sequence started with.
  const int for_running = (kMaxSnapshotsPerSequence + kSnapshotsPerTurn) * options.sequences;
  return wanted_for_drafts(plan) + std::min(wanted_for_prompts(options), for_running);
}

/// Whether each device keeps its layers, and gives up at most 1 / `share` of its spare memory.
bool stays_within_share(const Plan& before, const Plan& after, uint64_t share) {
  return std::ranges::equal(before.stages, after.stages, [&](const StagePlan& old, const StagePlan& grown) {
    const uint64_t spare = old.budget.without(old.use.total()).available;
    return grown.part.layers == old.part.layers && grown.use.total() <= old.use.total() + spare / share &&
           grown.use.largest_slab() <= grown.budget.max_allocation;
  });
}

/// The placement with as many snapshots, up to `wanted`, as stay within the share of what `before` leaves.
Placement with_snapshots(const Planner& planner, Placement placement, int wanted, const Plan& before,
                         uint64_t share, const Plan& usual) {
  placement.device_snapshots = last_that_holds(placement.device_snapshots, wanted, [&](int count) {
    placement.device_snapshots = count;
    const Plan grown = planner.plan(placement);
    return stays_within_share(before, grown, share) && within_host_cache_share(usual, grown, planner.host());
  });
  return placement;
}

}  // namespace

Placement with_first_snapshots(const Planner& planner, Placement placement) {
  const Plan usual = planner.plan(placement);
  const int wanted = wanted_on_device(planner.options(), usual);
  const int essential =
      usual.has_state() ? std::min(wanted, wanted_for_drafts(usual) + kSnapshotsPerTurn) : 0;
  placement = with_snapshots(planner, placement, essential, usual, kEssentialDivisor, usual);
  return with_snapshots(planner, placement, wanted, usual, kUsualDivisor, usual);
}

Placement with_more_snapshots(const Planner& planner, Placement placement, const Plan& usual) {
  const int wanted = wanted_on_device(planner.options(), usual);
  // Stating a context is how users leave a device's memory to other programs.
  if (placement.device_snapshots == wanted || planner.options().context) return placement;
  return with_snapshots(planner, placement, wanted, planner.plan(placement), 1, usual);
}

SnapshotPlan plan_snapshots(const Planner& planner, const Plan& plan) {
  const uint64_t each = plan.snapshot_bytes();
  if (each == 0) return {};
  const int on_device = std::max(plan.capacity.device_snapshots - wanted_for_drafts(plan), 0);
  const uint64_t sequences = plan.capacity.sequences;
  const uint64_t ample = std::clamp(kMaxExtraHostBytes / each, kSnapshotsPerTurn * sequences,
                                    kMaxExtraHostSnapshots * sequences);
  const uint64_t wanted =
      std::max<uint64_t>(ample, std::max(wanted_for_prompts(planner.options()) - on_device, 0));
  const uint64_t affordable = spare_host_bytes(plan, planner.host()) / kHostDivisor / each;
  return {.bytes_each = each,
          .for_prompts_on_device = on_device,
          .on_host = static_cast<int>(std::min(wanted, affordable))};
}

}  // namespace trivet
