#include "engine/plan/fit.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "device/buffer.h"
#include "engine/plan/expert_fit.h"
#include "engine/plan/fit_notes.h"
#include "engine/plan/host_budget.h"
#include "engine/plan/option_checks.h"
#include "engine/plan/placement.h"
#include "engine/plan/snapshot_budget.h"

namespace trivet {
namespace {

Placement as_asked(const Planner& planner) {
  const EngineOptions& options = planner.options();
  const int layers = planner.model().hyperparameters().layers;
  const Placement asked{
      .context = context_goals(planner.model(), options).usual,
      .micro_batch = options.micro_batch.value_or(
          std::min(kDefaultMicroBatch, planner.model().activations().most_tokens())),
      .device_layers =
          planner.devices_are_cpus() ? layers : std::min(options.gpu_layers.value_or(layers), layers),
      .key_type = options.key_type,
      .value_type = options.value_type,
      .host_expert_layers = std::min(options.host_expert_layers.value_or(0), layers),
      .host_feed_forward_layers = std::min(options.host_feed_forward_layers.value_or(0), layers)};
  return with_stated_expert_cache(planner, asked);
}

/// Gives spare memory to snapshots and to a default context. No weight leaves a device for them.
Placement with_spare_memory_used(const Planner& planner, Placement placement, const ContextGoals& goals) {
  const Plan usual = planner.plan(placement);
  placement = with_first_snapshots(planner, placement);
  if (placement.context == goals.usual) {
    placement.context = goals.maximum;
    placement = planner.with_fitting_context(placement, goals.usual, [&](const Placement& grown) {
      return within_host_cache_share(usual, planner.plan(grown), planner.host());
    });
  }
  return with_more_snapshots(planner, placement, usual);
}

bool has_oversized_buffer(const StagePlan& stage) {
  return stage.use.largest_scratch_buffer > stage.budget.max_allocation;
}

Placement shrink_to_fit(const Planner& planner, Placement placement, const ContextGoals& goals) {
  const EngineOptions& options = planner.options();
  while (!options.micro_batch && placement.micro_batch > 1 &&
         has_oversized_buffer(planner.tightest(placement))) {
    placement.micro_batch /= 2;
  }
  const StagePlan tightest = planner.tightest(placement);
  placement.host_embedding = !planner.devices_are_cpus() && !planner.model().needs().has_tied_output &&
                             tightest.use.total() > tightest.budget.available;
  placement = with_fitting_experts(planner, placement);
  placement = planner.with_fitting_context(placement, goals.minimum);
  if (!planner.devices_are_cpus() && !options.gpu_layers && !options.no_cpu) {
    while (!planner.fits(placement)) --placement.device_layers;
    placement = with_feed_forward_on_host(planner, placement);
  }
  return planner.with_fitting_context(placement, goals.last_resort);
}

void check_limits(const Planner& planner, const Placement& placement, const Plan& plan) {
  for (const StagePlan& stage : plan.stages) {
    const DeviceBudget& budget = stage.budget;
    if (stage.use.total() <= budget.limit && stage.use.largest_slab() <= budget.max_allocation) continue;
    const bool is_device = std::ranges::count(planner.devices(), budget.name, &DeviceBudget::name) > 0;
    throw OutOfMemory(fmt::format(
        "{}; {}", describe_shortage(stage.use, budget, budget.limit),
        is_device ? describe_remedies(planner, placement) : "use a smaller -c, quantization or model"));
  }
}

/// How many of the devices, from the first, it takes to hold the model as asked. All, if none is enough.
size_t devices_needed(const Planner& planner, const DeviceBudget& host) {
  const std::span<const DeviceBudget> devices = planner.devices();
  const EngineOptions& options = planner.options();
  if (options.split != SplitMode::AsNeeded || !options.tensor_split.empty()) return devices.size();
  size_t count = 1;
  while (count < devices.size() &&
         !Planner(planner.model(), options, devices.first(count), host).fits(as_asked(planner)))
    ++count;
  return count;
}

}  // namespace

Plan fit(const Model& model, const EngineOptions& options, std::vector<DeviceBudget> devices,
         const DeviceBudget& host) {
  for (DeviceBudget& device : devices) {
    if (device.draws_on_host) device.available = std::min(device.available, host.available);
  }
  const Planner on_all(model, options, devices, host);
  check_options(on_all);
  const Planner planner(model, options, std::span(devices).first(devices_needed(on_all, host)), host);
  const Placement asked = as_asked(planner);
  const ContextGoals goals = context_goals(model, options);
  Placement chosen = planner.fits(asked) ? asked : shrink_to_fit(planner, asked, goals);
  chosen = with_faster_offload(planner, chosen);
  chosen = with_spare_memory_used(planner, chosen, goals);
  chosen = with_full_expert_cache(planner, chosen);
  Plan plan = planner.plan(chosen);
  check_limits(planner, chosen, plan);
  check_host_memory(plan, host);
  plan.snapshots = plan_snapshots(planner, plan);
  plan.max_total_tokens = plan.capacity.context + 1;
  if (!options.context)
    plan.max_total_tokens = std::min(plan.max_total_tokens, context_limit(model, options));
  plan.notes = describe_fitting(planner, asked, chosen);
  return plan;
}

}  // namespace trivet
