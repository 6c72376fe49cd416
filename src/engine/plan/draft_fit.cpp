#include "engine/plan/draft_fit.h"

#include <algorithm>
#include <utility>

#include "device/buffer.h"
#include "engine/plan/context_goals.h"
#include "engine/plan/fit.h"
#include "engine/plan/host_budget.h"

namespace trivet {
namespace {

DeviceBudget left_by(const Plan& draft, DeviceBudget budget, const DeviceBudget& host) {
  if (budget.device == host.device)
    return budget.without(host_bytes(draft, host) + draft.snapshots.host_bytes());
  for (const StagePlan& stage : draft.stages) {
    if (stage.budget.name == budget.name) budget = budget.without(stage.use.total());
  }
  return budget;
}

/// How many layers run on the CPU, and how many bytes of experts are in host memory alone.
std::pair<int, uint64_t> weights_on_host(const Plan& plan, const DeviceBudget& host) {
  int layers = 0;
  for (const StagePlan& stage : plan.stages)
    layers += stage.budget.device == host.device ? stage.part.layers : 0;
  return {layers, plan.sum(&MemoryUse::host_experts) - plan.sum(&MemoryUse::expert_cache)};
}

bool has_more_on_host(const Plan& plan, const Plan& other, const DeviceBudget& host) {
  const auto [layers, bytes] = weights_on_host(plan, host);
  const auto [other_layers, other_bytes] = weights_on_host(other, host);
  // Offloading leaves no memory to spare, so there a draft model may displace a quarter more than is left out
  // anyway.
  const bool offloads = std::ranges::any_of(other.stages, &StagePlan::runs_offloaded_experts);
  return layers > other_layers || bytes > other_bytes + (offloads ? other_bytes / 4 : 0);
}

bool is_overfull(const Plan& plan) {
  return std::ranges::any_of(
      plan.stages, [](const StagePlan& stage) { return stage.use.total() > stage.budget.available; });
}

std::optional<PlansWithDraft> fit_both(const FitRequest& main, const FitRequest& draft,
                                       const DeviceBudget& host) try {
  Plan drafts = fit(draft.model, draft.options, draft.devices, host);
  std::vector<DeviceBudget> devices = main.devices;
  for (DeviceBudget& device : devices) device = left_by(drafts, device, host);
  return PlansWithDraft{fit(main.model, main.options, devices, left_by(drafts, host, host)),
                        std::move(drafts)};
} catch (const OutOfMemory&) {
  return std::nullopt;
}

}  // namespace

PlansWithDraft fit_with_draft(const FitRequest& main, const FitRequest& draft, const DeviceBudget& host) {
  Plan alone = fit(main.model, main.options, main.devices, host);
  const int usual = std::min(alone.capacity.cache_tokens, context_goals(main.model, main.options).usual);
  std::optional<PlansWithDraft> both = fit_both(main, draft, host);
  if (both && !is_overfull(both->main) && both->main.capacity.cache_tokens >= usual &&
      !has_more_on_host(both->main, alone, host))
    return *std::move(both);
  alone.notes.emplace_back(kDraftLeftOut);
  return {std::move(alone), std::nullopt};
}

}  // namespace trivet
