#include "engine/plan/placement.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/search.h"
#include "engine/plan/context_goals.h"

namespace trivet {
namespace {

/// Enough rows for the output matrix to run on the prompt's matmul kernels, which are faster for each row.
constexpr uint64_t kManyLogitRows = 64;
/// A row of an embedder is far shorter than one of logits.
constexpr uint64_t kManyEmbeddingRows = 1024;
constexpr int kContextStep = 256;

/// Below 0 if the stage does not fit.
int64_t room_left(const StagePlan& stage) {
  const auto room = static_cast<int64_t>(stage.budget.available - stage.use.total());
  const auto slab_room = static_cast<int64_t>(stage.budget.max_allocation - stage.use.largest_slab());
  return slab_room < 0 ? std::min(room, slab_room) : room;
}

bool has_room(const StagePlan& stage) { return room_left(stage) >= 0; }

}  // namespace

bool Planner::devices_are_cpus() const {
  return std::ranges::all_of(
      devices_, [&](const DeviceBudget& device) { return device.is_cpu || device.device == host_.device; });
}

bool Planner::offloads_experts() const {
  // With a cache, a token's bits depend on the tokens before it in every sequence. A row split has no host
  // break.
  if (options_.deterministic || options_.split == SplitMode::Row || devices_are_cpus()) return false;
  // An integrated GPU has no bus to avoid.
  return options_.expert_cache_bytes || options_.host_feed_forward_layers.value_or(0) > 0 ||
         std::ranges::none_of(devices_, &DeviceBudget::draws_on_host);
}

bool Planner::can_run_draft_head() const {
  return (options_.split != SplitMode::Row || devices_.size() == 1) && devices_.back().rank == 0;
}

Capacity Planner::capacity(const Placement& placement) const {
  const int context = std::min(placement.context, context_limit(model_, options_));
  Capacity capacity{.context = std::min(context, options_.longest_sequence),
                    .cache_tokens = placement.context,
                    .micro_batch = std::min(placement.micro_batch, context),
                    .sequences = options_.sequences,
                    .key_type = placement.key_type,
                    .value_type = placement.value_type,
                    .window = model_.needs().window,
                    .link_checksums = options_.link_checksums,
                    .traces = options_.traces,
                    .output = options_.output,
                    .takes_input_rows = options_.takes_input_rows || model_.tower() != nullptr,
                    .device_snapshots = placement.device_snapshots};
  capacity.exports_cache =
      options_.exports_cache &&
      std::ranges::all_of(devices_, [](const DeviceBudget& device) { return device.rank == 0; });
  if (options_.output == Output::Logits)
    capacity.max_draft_tokens = std::min(options_.max_draft_tokens, capacity.micro_batch - 1);
  capacity.commits_drafts =
      capacity.max_draft_tokens > 0 && !options_.is_draft_model && model_.commits_all_state();
  capacity.has_draft_head = options_.loads_draft_head && capacity.commits_drafts &&
                            model_.draft_head_obstacle().empty() && can_run_draft_head();
  capacity.logit_rows = capacity.top_logit_rows();
  if (options_.many_logits) {
    const uint64_t row = round_up(sizeof(float) * model_.output_width(options_.output), kBufferAlignment);
    const auto rows = static_cast<int>(
        std::min(options_.output == Output::Embedding ? kManyEmbeddingRows : kManyLogitRows,
                 std::ranges::min(devices_, {}, &DeviceBudget::max_allocation).max_allocation / row));
    capacity.logit_rows = std::clamp(rows, capacity.logit_rows, capacity.micro_batch);
  }
  return capacity;
}

std::vector<float> Planner::shares() const {
  std::vector<float> shares = options_.tensor_split;
  if (shares.empty()) {
    // Total memory decides and not free memory, since a row split's bits depend on the shares.
    for (const DeviceBudget& device : devices_)
      shares.push_back(static_cast<float>(std::max<uint64_t>(device.memory, 1)));
  }
  shares.resize(devices_.size());
  return shares;
}

/// `device_layers` count from the first layer that is not on the host.
StagePart Planner::part(const Placement& placement, Range device_layers) const {
  const int layers = model_.hyperparameters().layers;
  const int first = layers - placement.device_layers + device_layers.first;
  return {.embeds = first == 0 && !placement.host_embedding && !placement.host_tower,
          .first_layer = first,
          .layers = device_layers.count,
          .outputs = first + device_layers.count == layers,
          .host_expert_layers = placement.host_expert_layers,
          .offloads_experts = offloads_experts() && !placement.reads_experts_in_place,
          .expert_slots = placement.expert_slots,
          .host_feed_forward_layers = placement.host_feed_forward_layers,
          .has_large_stream_buffers = placement.has_large_stream_buffers,
          .has_tower = model_.tower() != nullptr && device_layers.first == 0 && !placement.host_tower};
}

std::vector<StagePlan> Planner::by_rows(const Placement& placement) const {
  const std::vector<float> all = shares();
  StagePart shared = part(placement, {0, placement.device_layers});
  shared.shard.shares = all;
  std::erase(shared.shard.shares, 0.0F);
  std::vector<StagePlan> stages;
  for (size_t i = 0; i < devices_.size(); ++i) {
    if (all[i] == 0) continue;
    stages.push_back(plan_stage(model_, capacity(placement), devices_[i], shared));
    shared.embeds = shared.outputs = shared.has_tower = false;
    ++shared.shard.index;
  }
  return stages;
}

std::vector<StagePlan> Planner::in_proportion(const Placement& placement) const {
  std::vector<StagePlan> stages;
  const int host_layers = model_.hyperparameters().layers - placement.device_layers;
  const auto cut_near = [&](int layer) { return model_.nearest_cut(host_layers + layer) - host_layers; };
  for (Shard shard{0, shares()}; const DeviceBudget& device : devices_) {
    const Range share = shard.of(placement.device_layers);
    const Range own{cut_near(share.first), cut_near(share.first + share.count) - cut_near(share.first)};
    if (own.count > 0)
      stages.push_back(plan_stage(model_, capacity(placement), device, part(placement, own)));
    ++shard.index;
  }
  return stages;
}

/// From the last device back, each takes as many layers as fit. The first device takes the rest.
std::vector<StagePlan> Planner::filled_from_the_last(const Placement& placement) const {
  std::vector<StagePlan> stages;
  int left = placement.device_layers;
  for (size_t i = devices_.size(); i-- > 0 && left > 0;) {
    const auto with = [&](int count) {
      return plan_stage(model_, capacity(placement), devices_[i], part(placement, {left - count, count}));
    };
    const int end = model_.hyperparameters().layers - placement.device_layers + left;
    const auto separable = [&](int count) { return end - model_.next_cut(end - count); };
    const auto will_do = [&](int count) { return separable(count) == 0 || has_room(with(separable(count))); };
    const int count = i == 0 ? left : separable(last_that_holds(0, left, will_do));
    if (count > 0) stages.insert(stages.begin(), with(count));
    left -= count;
  }
  return stages;
}

std::vector<StagePlan> Planner::device_stages(const Placement& placement) const {
  if (placement.device_layers == 0) return {};
  if (options_.split == SplitMode::Row) return by_rows(placement);
  std::vector<StagePlan> stages = in_proportion(placement);
  const bool is_free = devices_.size() > 1 && options_.tensor_split.empty();
  return is_free && !std::ranges::all_of(stages, has_room) ? filled_from_the_last(placement) : stages;
}

Plan Planner::plan(const Placement& placement) const {
  Plan plan{capacity(placement), device_stages(placement)};
  if (plan.stages.empty() || !plan.stages.front().part.embeds) {
    const StagePart rest{
        .embeds = true,
        .layers = model_.hyperparameters().layers - placement.device_layers,
        .outputs = plan.stages.empty(),
        .has_tower = model_.tower() != nullptr && (plan.stages.empty() || placement.host_tower)};
    plan.stages.insert(plan.stages.begin(), plan_stage(model_, plan.capacity, host_, rest));
  }
  return plan;
}

StagePlan Planner::tightest(const Placement& placement) const {
  const std::vector<StagePlan> stages = device_stages(placement);
  return stages.empty() ? StagePlan{devices_.front()} : std::ranges::min(stages, {}, room_left);
}

bool Planner::fits(const Placement& placement) const { return has_room(tightest(placement)); }

Placement Planner::with_fitting_context(Placement placement, int minimum,
                                        const std::function<bool(const Placement&)>& test) const {
  const auto will_do = [&] { return fits(placement) && (!test || test(placement)); };
  if (placement.context <= minimum || will_do()) return placement;
  const int steps =
      last_that_holds(minimum / kContextStep, (placement.context - 1) / kContextStep, [&](int n) {
        placement.context = n * kContextStep;
        return will_do();
      });
  placement.context = std::max(steps * kContextStep, minimum);
  return placement;
}

}  // namespace trivet
