#include "engine/draft_fit.h"

#include <algorithm>
#include <utility>

#include "device/buffer.h"
#include "engine/context_goals.h"
#include "engine/fit.h"
#include "engine/host_budget.h"

namespace trivet {
namespace {

Target left_by(const Plan& draft, Target target, const Target& host) {
  if (target.device == host.device) return target.without(host_bytes(draft, host) + draft.snapshots.total());
  for (const StagePlan& stage : draft.stages) {
    if (stage.target.name == target.name) target = target.without(stage.use.total());
  }
  return target;
}

/// How many layers run on the CPU, and how many bytes of experts stay in host memory.
std::pair<int, uint64_t> weights_on_host(const Plan& plan, const Target& host) {
  int layers = 0;
  for (const StagePlan& stage : plan.stages)
    layers += stage.target.device == host.device ? stage.part.layers : 0;
  return {layers, plan.sum(&MemoryUse::host_experts)};
}

bool is_overfull(const Plan& plan) {
  return std::ranges::any_of(
      plan.stages, [](const StagePlan& stage) { return stage.use.total() > stage.target.available; });
}

std::optional<PlansWithDraft> fit_both(const FitRequest& main, const FitRequest& draft,
                                       const Target& host) try {
  Plan drafts = fit(draft.model, draft.options, draft.devices, host);
  std::vector<Target> devices = main.devices;
  for (Target& device : devices) device = left_by(drafts, device, host);
  return PlansWithDraft{fit(main.model, main.options, devices, left_by(drafts, host, host)),
                        std::move(drafts)};
} catch (const OutOfMemory&) {
  return std::nullopt;
}

}  // namespace

PlansWithDraft fit_with_draft(const FitRequest& main, const FitRequest& draft, const Target& host) {
  Plan alone = fit(main.model, main.options, main.devices, host);
  const int usual = std::min(alone.capacity.pool, context_goals(main.model, main.options).usual);
  std::optional<PlansWithDraft> both = fit_both(main, draft, host);
  if (both && !is_overfull(both->main) && both->main.capacity.pool >= usual &&
      weights_on_host(both->main, host) <= weights_on_host(alone, host))
    return *std::move(both);
  alone.notes.emplace_back(kDraftLeftOut);
  return {std::move(alone), std::nullopt};
}

}  // namespace trivet
