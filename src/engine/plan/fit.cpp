#include "engine/plan/fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "device/buffer.h"
#include "engine/option_limits.h"
#include "engine/plan/expert_fit.h"
#include "engine/plan/fit_notes.h"
#include "engine/plan/host_budget.h"
#include "engine/plan/option_checks.h"
#include "engine/plan/placement.h"
#include "engine/plan/snapshot_budget.h"

namespace trivet {
namespace {

/// The most layers, up to `count`, that the devices can take from the model's end.
int separable_layers(const Model& model, int count) {
  const int layers = model.hyperparameters().layers;
  return layers - model.next_cut(layers - std::min(count, layers));
}

Placement as_asked(const Planner& planner) {
  const EngineOptions& options = planner.options();
  const int layers = planner.model().hyperparameters().layers;
  const Placement asked{
      .context = context_goals(planner.model(), options).usual,
      .micro_batch = options.micro_batch.value_or(
          std::min(kDefaultMicroBatch, planner.model().activations().most_tokens())),
      .device_layers = planner.devices_are_cpus()
                           ? layers
                           : separable_layers(planner.model(), options.gpu_layers.value_or(layers)),
      .key_type = options.key_type,
      .value_type = options.value_type,
      .host_expert_layers = std::min(options.host_expert_layers.value_or(0), layers),
      .host_feed_forward_layers = std::min(options.host_feed_forward_layers.value_or(0), layers),
      .reads_experts_in_place = starts_with_experts_in_place(planner),
      .host_tower =
          options.tower_on_host && planner.model().tower() != nullptr && !planner.devices_are_cpus()};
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
  placement.host_embedding = !planner.devices_are_cpus() && !planner.model().needs().has_only_tied_table &&
                             tightest.use.total() > tightest.budget.available;
  placement = with_fitting_experts(planner, placement);
  placement = planner.with_fitting_context(placement, goals.minimum);
  // Only a stated cache has slots yet. Layers on the CPU would cost more than it gains.
  if (!planner.devices_are_cpus() && !options.gpu_layers && !options.no_cpu && placement.expert_slots == 0) {
    while (!planner.fits(placement))
      placement.device_layers = separable_layers(planner.model(), placement.device_layers - 1);
    placement = with_feed_forward_on_host(planner, placement);
  }
  return planner.with_fitting_context(placement, goals.last_resort);
}

Placement fitted(const Planner& planner, const Placement& asked, const ContextGoals& goals) {
  if (planner.fits(asked)) return asked;
  const Placement shrunk = shrink_to_fit(planner, asked, goals);
  const bool keeps_layers = planner.fits(shrunk) && shrunk.device_layers == asked.device_layers &&
                            shrunk.host_feed_forward_layers == asked.host_feed_forward_layers;
  if (keeps_layers || planner.model().tower() == nullptr || asked.host_tower || planner.options().no_cpu ||
      planner.devices_are_cpus())
    return shrunk;
  // A layer on the CPU slows every token, and the vision tower there only the images.
  Placement without_tower = asked;
  without_tower.host_tower = true;
  return planner.fits(without_tower) ? without_tower : shrink_to_fit(planner, without_tower, goals);
}

/// Where the options say which weights are in host memory, faster prompts get only what a default context
/// leaves.
Placement with_stated_offload_tuned(const Planner& planner, const Planner& coarse, Placement placement,
                                    const ContextGoals& goals) {
  const bool is_context_stated = planner.options().context.has_value();
  if (!is_context_stated) placement = with_spare_memory_used(planner, placement, goals);
  placement = with_faster_offload(coarse, with_offload_where_it_fits(planner, coarse, placement));
  return is_context_stated ? with_spare_memory_used(planner, placement, goals) : placement;
}

/// Offloads weights as `exact` does, but within the coarse budgets. Empty if that would cost layers or
/// context.
std::optional<Placement> offloaded_coarsely(const Planner& coarse, const Placement& asked,
                                            const Placement& exact, const ContextGoals& goals) {
  Placement placement = fitted(coarse, asked, goals);
  if (!is_offloading(coarse, placement) || placement.device_layers < exact.device_layers ||
      placement.context < exact.context)
    return std::nullopt;
  placement = with_faster_offload(coarse, placement);
  return with_full_expert_cache(coarse, with_spare_memory_used(coarse, placement, goals));
}

struct Choice {
  Placement placement;
  Plan plan;
};

Choice choose_placement(const Planner& planner, const Placement& asked) {
  const ContextGoals goals = context_goals(planner.model(), planner.options());
  const std::vector<DeviceBudget> rounded = on_coarse_grid(planner.devices());
  const Planner coarse(planner.model(), planner.options(), rounded, planner.host());
  const auto choice = [&](const Placement& placement) { return Choice{placement, planner.plan(placement)}; };

  const Placement exact = fitted(planner, asked, goals);
  if (planner.plan(asked).sum(&MemoryUse::host_experts) > 0)
    return choice(with_stated_offload_tuned(planner, coarse, exact, goals));
  std::optional<Placement> offloaded =
      is_offloading(planner, exact) ? offloaded_coarsely(coarse, asked, exact, goals) : std::nullopt;
  if (!offloaded) return choice(with_spare_memory_used(planner, exact, goals));
  // The context may have what the grid leaves over, unless that could move a layer to another device.
  if (rounded.size() > 1) return {*offloaded, coarse.plan(*offloaded)};
  offloaded->context = std::min(offloaded->context, goals.usual);
  return choice(with_spare_memory_used(planner, *offloaded, goals));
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

/// The context that optional drafts must leave, given a planner without them.
int context_to_keep(const Planner& planner) {
  const Placement asked = as_asked(planner);
  if (!planner.fits(asked)) return 0;
  return std::min(choose_placement(planner, asked).placement.context / 8 * 7, kAgentContext);
}

/// Empty unless optional drafts cost the model nothing but spare memory, and could be verified in exact
/// steps.
std::optional<Choice> choose_with_optional_drafts(const Planner& planner, int least_context) {
  const Placement asked = as_asked(planner);
  const auto is_obstacle = [](const StagePlan& stage) {
    return stage.budget.rank != 0 || stage.runs_offloaded_experts();
  };
  if (!planner.model().commits_all_state() || !planner.fits(asked) ||
      std::ranges::any_of(planner.plan(asked).stages, is_obstacle))
    return std::nullopt;
  Choice choice = choose_placement(planner, asked);
  if (choice.placement.context < least_context) return std::nullopt;
  return choice;
}

Plan fit_whole(const Model& model, const EngineOptions& given, std::vector<DeviceBudget> devices,
               const DeviceBudget& host) {
  for (DeviceBudget& device : devices) {
    if (device.draws_on_host) device.available = std::min(device.available, host.available);
  }
  // Both planners refer to these options. Optional drafts have no say in how many devices are used.
  EngineOptions options = given;
  if (given.drafts_are_optional) options.max_draft_tokens = 0;
  const Planner on_all(model, options, devices, host);
  check_options(on_all);
  const Planner planner(model, options, std::span(devices).first(devices_needed(on_all, host)), host);
  const int least_context = given.drafts_are_optional ? context_to_keep(planner) : 0;
  options = given;
  std::optional<Choice> with_drafts;
  if (given.drafts_are_optional) {
    with_drafts = choose_with_optional_drafts(planner, least_context);
    if (!with_drafts && model.draft_head_obstacle().empty()) {
      options.loads_draft_head = false;
      with_drafts = choose_with_optional_drafts(planner, least_context);
    }
    if (!with_drafts) options.max_draft_tokens = 0;
  }
  const Placement asked = as_asked(planner);
  Choice choice = with_drafts ? std::move(*with_drafts) : choose_placement(planner, asked);
  const Placement& chosen = choice.placement;
  Plan plan = std::move(choice.plan);
  check_limits(planner, chosen, plan);
  check_host_memory(plan, host);
  plan.snapshots = plan_snapshots(planner, plan);
  plan.prompt_cache_bytes = default_prompt_cache_bytes(plan, host);
  plan.max_total_tokens = plan.capacity.context + 1;
  if (!options.context)
    plan.max_total_tokens = std::min(plan.max_total_tokens, context_limit(model, options));
  plan.notes = describe_fitting(planner, asked, chosen);
  return plan;
}

}  // namespace

Plan fit(const Model& model, const EngineOptions& options, std::vector<DeviceBudget> devices,
         const DeviceBudget& host) {
  try {
    return fit_whole(model, options, devices, host);
  } catch (const OutOfMemory&) {
    if (!model.is_tower_optional()) throw;
  }
  Model text_only = model;
  text_only.set_tower(nullptr, /*is_optional=*/false);
  Plan plan = fit_whole(text_only, options, std::move(devices), host);
  plan.notes.emplace_back("the vision tower does not fit, so the model reads only text");
  return plan;
}

}  // namespace trivet
