#include "engine/placement.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace trivet {
namespace {

/// Enough for the output matrix to be read by the kernels for prompts.
constexpr uint64_t kManyLogitRows = 64;
constexpr int kContextStep = 256;

}  // namespace

Capacity Planner::capacity(const Placement& placement) const {
  Capacity capacity{.context = placement.context,
                    .micro_batch = std::min(placement.micro_batch, placement.context),
                    .sequences = options_.sequences,
                    .key_type = placement.key_type,
                    .value_type = placement.value_type};
  capacity.logit_rows = capacity.step_sequences();
  if (options_.many_logits) {
    const uint64_t row = round_up(sizeof(float) * model_.hyperparameters().vocabulary, kBufferAlignment);
    const auto rows = static_cast<int>(std::min(kManyLogitRows, device_.max_allocation / row));
    capacity.logit_rows = std::clamp(rows, capacity.logit_rows, capacity.micro_batch);
  }
  return capacity;
}

StagePart Planner::device_part(const Placement& placement) const {
  const int host_layers = model_.hyperparameters().layers - placement.device_layers;
  return {.embeds = host_layers == 0 && !placement.host_embedding,
          .first_layer = host_layers,
          .layers = placement.device_layers,
          .outputs = placement.device_layers > 0};
}

Plan Planner::plan(const Placement& placement) const {
  Plan plan{.capacity = capacity(placement)};
  const StagePart part = device_part(placement);
  if (!part.embeds) {
    const StagePart rest{.embeds = true, .layers = part.first_layer, .outputs = !part.outputs};
    plan.stages.push_back(plan_stage(model_, plan.capacity, host_, rest));
  }
  if (part.layers > 0) plan.stages.push_back(plan_stage(model_, plan.capacity, device_, part));
  return plan;
}

MemoryUse Planner::device_use(const Placement& placement) const {
  if (placement.device_layers == 0) return {};
  return plan_stage(model_, capacity(placement), device_, device_part(placement)).use;
}

bool Planner::fits(const Placement& placement) const {
  const MemoryUse use = device_use(placement);
  return use.total() <= device_.available && use.largest_slab() <= device_.max_allocation;
}

Placement Planner::with_fitting_context(Placement placement, int least) const {
  if (placement.context <= least || fits(placement)) return placement;
  int fitting = least / kContextStep;
  int too_large = ceil_div(placement.context, kContextStep);
  while (too_large - fitting > 1) {
    const int middle = (fitting + too_large) / 2;
    placement.context = middle * kContextStep;
    (fits(placement) ? fitting : too_large) = middle;
  }
  placement.context = std::max(fitting * kContextStep, least);
  return placement;
}

}  // namespace trivet
