#include "engine/plan/expert_fit.h"

#include <algorithm>

#include "base/search.h"
#include "engine/plan/context_goals.h"
#include "engine/plan/host_budget.h"
#include "engine/plan/snapshot_budget.h"
#include "ops/experts.h"

namespace trivet {
namespace {

bool may_use_host_memory(const Planner& planner) {
  const auto gains = [&](const DeviceBudget& device) {
    return (device.reads_pinned_memory || planner.offloads_experts()) && !device.draws_on_host;
  };
  return !planner.options().no_cpu && !planner.devices_are_cpus() &&
         std::ranges::all_of(planner.devices(), gains);
}

bool may_move_experts(const Planner& planner) {
  return !planner.options().host_expert_layers && planner.model().needs().has_routed_experts &&
         may_use_host_memory(planner);
}

bool may_move_feed_forward(const Planner& planner) {
  return !planner.options().host_feed_forward_layers && !planner.model().needs().has_routed_experts &&
         planner.offloads_experts() && may_use_host_memory(planner);
}

uint64_t offloaded_bytes(const Planner& planner, const Placement& placement) {
  return planner.plan(placement).sum(&MemoryUse::host_experts);
}

/// The experts of other ranks count too, since those may be on this machine.
bool host_has_room(const Planner& planner, const Plan& plan) {
  return std::max(host_bytes(plan, planner.host()), plan.sum(&MemoryUse::host_experts)) <=
         planner.host().available;
}

/// Moves the feed-forward networks of as few layers as will do, or of all.
Placement with_fitting_feed_forward(const Planner& planner, Placement placement) {
  const int layers = planner.model().hyperparameters().layers;
  placement.host_feed_forward_layers = layers - last_that_holds(0, layers - 1, [&](int kept) {
                                         placement.host_feed_forward_layers = layers - kept;
                                         return planner.fits(placement);
                                       });
  return placement;
}

/// Moves more weights to host memory, of the kind that is there already, until the placement fits again.
Placement refitted(const Planner& planner, const Placement& placement) {
  const bool is_dense = placement.host_feed_forward_layers > 0 && may_move_feed_forward(planner);
  return is_dense ? with_fitting_feed_forward(planner, placement) : with_fitting_experts(planner, placement);
}

/// A stated --n-cpu-moe says what the devices hold, so it gets no cache that was not asked for.
bool sizes_the_cache(const Planner& planner, const Placement& placement) {
  const EngineOptions& options = planner.options();
  return !options.host_expert_layers && !options.expert_cache_bytes && placement.host_expert_layers > 0 &&
         is_offloading(planner, placement);
}

/// Scratch memory is taken from the cache, and so slows generation. It may have this share of a device.
bool has_modest_scratch(const Planner& planner, const Placement& placement) {
  constexpr uint64_t kScratchShare = 5;
  const Plan plan = planner.plan(placement);
  return host_has_room(planner, plan) && std::ranges::all_of(plan.stages, [](const StagePlan& stage) {
           return stage.use.scratch <= stage.budget.available / kScratchShare;
         });
}

/// Faster prompts may push a quarter more weights off the devices than must leave, and so slow generation by
/// as much.
bool is_worth_faster_prompts(uint64_t bytes, uint64_t fewest) { return bytes <= fewest + fewest / 4; }

/// Whether a placement with faster prompts is worth its further scratch memory.
bool is_affordable(const Planner& planner, const Placement& faster, const Placement& slower) {
  return is_offloading(planner, faster) && has_modest_scratch(planner, faster) &&
         is_worth_faster_prompts(offloaded_bytes(planner, faster), offloaded_bytes(planner, slower));
}

Placement with_large_stream_buffers(const Planner& planner, const Placement& placement) {
  Placement larger = placement;
  larger.has_large_stream_buffers = true;
  larger = refitted(planner, larger);
  return is_affordable(planner, larger, placement) ? larger : placement;
}

Placement with_larger_steps(const Planner& planner, const Placement& placement) {
  const EngineOptions& options = planner.options();
  if (options.micro_batch || placement.device_layers < planner.model().hyperparameters().layers)
    return placement;
  const int most = std::min(options.max_default_micro_batch, planner.model().activations().most_tokens());
  for (int tokens = most; tokens > kDefaultMicroBatch; tokens /= 2) {
    if (options.one_reply && options.one_reply->prompt_tokens <= tokens / 2) continue;
    Placement larger = placement;
    larger.micro_batch = tokens;
    larger = refitted(planner, larger);
    if (is_affordable(planner, larger, placement)) return larger;
  }
  return placement;
}

/// The host takes as long to look up a large step's tokens as the device takes for several layers. So a table
/// that is small beside the cache returns to the device.
Placement with_small_table_on_device(const Planner& planner, const Placement& placement) {
  constexpr uint64_t kTableShare = 16;
  if (!placement.host_embedding || placement.device_layers < planner.model().hyperparameters().layers)
    return placement;
  const std::vector<StagePlan> stages = planner.plan(placement).stages;
  if (stages[0].use.weights > stages[1].budget.available / kTableShare) return placement;
  Placement moved = placement;
  moved.host_embedding = false;
  moved = refitted(planner, moved);
  const bool pays =
      is_worth_faster_prompts(offloaded_bytes(planner, moved), offloaded_bytes(planner, placement));
  return pays && is_offloading(planner, moved) ? moved : placement;
}

/// The same memory serves more choices as the hotter half of two layers than as all of one. Beyond half, the
/// further hits save less than the host's break in one more layer costs.
Placement with_more_host_layers(const Planner& planner, const Placement& placement) {
  // Nothing is known of another rank's host, and a refusal there cannot be retried.
  const auto is_ample = [](const DeviceBudget& device) { return !device.pins_little && device.rank == 0; };
  if (!std::ranges::all_of(planner.devices(), is_ample)) return placement;
  const DeviceBudget& host = planner.host();
  const int fewest = placement.host_expert_layers;
  const int most = std::min(2 * fewest, planner.model().hyperparameters().layers);
  // The count decides the results' last bits, so it follows the host's total memory. What is available only
  // rules counts out: other programs need some of it too.
  for (const uint64_t share : {host.memory / 4 * 3, host.memory / 2}) {
    Placement more = placement;
    more.host_expert_layers = last_that_holds(fewest, most, [&](int count) {
      more.host_expert_layers = count;
      return planner.fits(more) && host_bytes(planner.plan(more), host) <= share;
    });
    if (host_bytes(planner.plan(more), host) <= host.available / 8 * 7) return more;
  }
  return placement;
}

/// Gives up slots of the cache, down to `fewest_slots`, until the default context could grow to
/// kAgentContext.
Placement with_room_for_agents(const Planner& planner, Placement placement, int fewest_slots) {
  const int wanted = std::min({kAgentContext, context_limit(planner.model(), planner.options()),
                               context_goals(planner.model(), planner.options()).maximum});
  if (wanted <= placement.context) return placement;
  placement.expert_slots = last_that_holds(fewest_slots, placement.expert_slots, [&](int slots) {
    placement.expert_slots = slots;
    Placement grown = with_first_snapshots(planner, placement);
    grown.context = wanted;
    return planner.fits(grown);
  });
  return placement;
}

}  // namespace

std::vector<DeviceBudget> on_coarse_grid(std::span<const DeviceBudget> devices) {
  constexpr uint64_t kGridSteps = 16;
  std::vector<DeviceBudget> rounded(devices.begin(), devices.end());
  for (DeviceBudget& device : rounded)
    device.available -= device.available % std::max<uint64_t>(device.memory / kGridSteps, 1);
  return rounded;
}

bool is_offloading(const Planner& planner, const Placement& placement) {
  return planner.offloads_experts() && !placement.reads_experts_in_place &&
         offloaded_bytes(planner, placement) > 0 && planner.fits(placement);
}

bool starts_with_experts_in_place(const Planner& planner) {
  const EngineOptions& options = planner.options();
  return options.host_expert_layers.value_or(0) > 0 && options.expert_cache_bytes.value_or(0) == 0 &&
         planner.offloads_experts() && planner.model().needs().has_routed_experts &&
         std::ranges::all_of(planner.devices(), &DeviceBudget::reads_pinned_memory);
}

Placement with_offload_where_it_fits(const Planner& planner, const Planner& coarse,
                                     const Placement& placement) {
  if (!placement.reads_experts_in_place) return placement;
  const Plan in_place = planner.plan(placement);
  const auto needs_no_more = [&](const StagePlan& stage) {
    StagePart part = stage.part;
    part.offloads_experts = true;
    return plan_stage(planner.model(), in_place.capacity, stage.budget, part).use.total() <=
           stage.use.total();
  };
  Placement offloaded = placement;
  offloaded.reads_experts_in_place = false;
  const bool fits = (coarse.fits(offloaded) || std::ranges::all_of(in_place.stages, needs_no_more)) &&
                    host_bytes(planner.plan(offloaded), planner.host()) <= planner.host().limit;
  return fits ? offloaded : placement;
}

Placement with_stated_expert_cache(const Planner& planner, Placement placement) {
  const std::optional<uint64_t> bytes = planner.options().expert_cache_bytes;
  if (!bytes || placement.host_expert_layers == 0) return placement;
  placement.expert_slots = last_that_holds(0, kMaxExperts, [&](int slots) {
    placement.expert_slots = slots;
    return planner.plan(placement).sum(&MemoryUse::expert_cache) <= *bytes;
  });
  return placement;
}

Placement with_fitting_experts(const Planner& planner, Placement placement) {
  if (!may_move_experts(planner)) return placement;
  const int layers = planner.model().hyperparameters().layers;
  const auto keeping = [&](int count) {
    placement.host_expert_layers = layers - count;
    return with_stated_expert_cache(planner, placement);
  };
  const Placement moved =
      keeping(last_that_holds(0, layers, [&](int count) { return planner.fits(keeping(count)); }));
  return offloaded_bytes(planner, moved) <= planner.host().available ? moved : keeping(layers);
}

Placement with_feed_forward_on_host(const Planner& planner, const Placement& placement) {
  const int layers = planner.model().hyperparameters().layers;
  if (placement.device_layers == layers || !may_move_feed_forward(planner)) return placement;
  const StagePart cpu_layers{.layers = layers - placement.device_layers};
  const uint64_t on_cpu =
      plan_stage(planner.model(), planner.plan(placement).capacity, planner.host(), cpu_layers).use.weights;

  Placement whole = placement;
  whole.device_layers = layers;
  whole = with_fitting_feed_forward(planner, whole);
  const bool pays = is_offloading(planner, whole) &&
                    is_worth_faster_prompts(offloaded_bytes(planner, whole), on_cpu) &&
                    host_has_room(planner, planner.plan(whole));
  return pays ? whole : placement;
}

Placement with_faster_offload(const Planner& planner, Placement placement) {
  constexpr int kSparedShare = 16;
  if (!is_offloading(planner, placement)) return placement;
  placement = with_larger_steps(planner, with_large_stream_buffers(planner, placement));
  placement = with_small_table_on_device(planner, placement);
  if (!sizes_the_cache(planner, placement)) return placement;
  placement = with_full_expert_cache(planner, with_more_host_layers(planner, placement));
  const int all_slots = placement.expert_slots;
  placement.expert_slots -= all_slots / kSparedShare;
  return planner.options().favours_context
             ? with_room_for_agents(planner, placement, all_slots - all_slots / 2)
             : placement;
}

Placement with_full_expert_cache(const Planner& planner, Placement placement) {
  if (!sizes_the_cache(planner, placement)) return placement;
  placement.expert_slots = last_that_holds(placement.expert_slots, kMaxExperts, [&](int slots) {
    placement.expert_slots = slots;
    return planner.fits(placement);
  });
  return placement;
}

}  // namespace trivet
