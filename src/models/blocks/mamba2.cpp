#include "models/blocks/mamba2.h"

#include <algorithm>
#include <numeric>

namespace trivet {
namespace {

/// Where the output matrix cannot be cut between groups, one device takes them all.
Range own_groups(const WeightReader& weights, const Mamba2::Spec& spec) {
  const int columns = weights.column_granule("ssm_out");
  return weights.shard().of(spec.groups, columns / std::gcd(columns, spec.group_size()));
}

/// The channels of x, B and C that belong to some groups.
std::vector<Range> conv_channels_of(const Mamba2::Spec& spec, Range groups) {
  if (groups.count == spec.groups) return {};
  const Range states = groups.times(spec.state_size);
  return {groups.times(spec.group_size()),
          {spec.inner_width() + states.first, states.count},
          {spec.inner_width() + spec.groups * spec.state_size + states.first, states.count}};
}

}  // namespace

Mamba2::Spec Mamba2::read_spec(Settings& settings) {
  // Far beyond any real model, and small enough that no size overflows.
  constexpr int kMostHeads = 1024;
  // The kernels take sizes that are multiples of this.
  constexpr int kSizeStep = 4;
  const int groups = settings.integer("ssm.group_count", 1, kMostHeads);
  const int heads = settings.multiple_of("ssm.time_step_rank", groups, kMostHeads);
  const int inner_width =
      settings.multiple_of("ssm.inner_size", heads * kSizeStep, heads * DeltaShape::kMaxHeadSize);
  return {.groups = groups,
          .heads_per_group = heads / groups,
          .head_size = inner_width / heads,
          .state_size = settings.multiple_of("ssm.state_size", kSizeStep, DeltaShape::kMaxMambaKeySize),
          .conv_width = settings.integer("ssm.conv_kernel", 2, Conv::kMaxWidth)};
}

Mamba2::Mamba2(const WeightReader& weights, const Spec& spec) {
  const Range groups = own_groups(weights, spec);
  if (groups.count == 0) return;
  ModelMemory& memory = weights.memory();
  memory.declare(OpFamily::Mamba);

  const int width = weights.hyperparameters().width;
  const Range inner = groups.times(spec.group_size());
  const std::vector<Range> channels = conv_channels_of(spec, groups);
  norm_ = weights.norm("attn_norm", width);
  inputs_ = weights.fusable_linears("ssm_in", width,
                                    {{"ssm_in", spec.inner_width(), {inner}},
                                     {"ssm_in", spec.conv_channels(), channels},
                                     {"ssm_in", spec.heads(), {groups.times(spec.heads_per_group)}}});
  gates_ = memory.activations("Mamba gates", spec.inner_width());
  channels_ = memory.activations("Mamba channels", spec.conv_channels());
  steps_ = memory.activations("Mamba steps", spec.heads());
  conv_ = CausalConv(weights, {"ssm_conv1d", spec.conv_width, spec.conv_channels(), channels}, channels_);
  output_ = weights.linear("ssm_out", spec.inner_width(), width, {.columns = {inner}});
  prepare_ops(weights, spec, groups);
}

void Mamba2::prepare_ops(const WeightReader& weights, const Spec& whole, Range groups) {
  ModelMemory& memory = weights.memory();
  Spec own = whole;
  own.groups = groups.count;
  const Range heads = groups.times(whole.heads_per_group);
  const auto for_each_head = [&](std::string_view name) {
    return memory.floats({&weights.tensor(name, {1, whole.heads()}), {.rows = {heads}}});
  };
  const auto channels_from = [&](int first, int size) {
    return TokenRows<const void>{channels_ != nullptr ? channels_ + first : nullptr, own.conv_channels(),
                                 size};
  };
  const DeltaShape shape{own.groups, own.heads(), own.state_size, own.head_size};
  const State state = memory.state(sizeof(float) * own.inner_width() * own.state_size);
  const StepLimits limits = memory.limits();
  float* y = memory.activations("attended", whole.inner_width());

  const DeltaRuleOp rule{
      .shape = shape,
      .q = channels_from(own.inner_width() + own.groups * own.state_size, own.state_size),
      .k = channels_from(own.inner_width(), own.state_size),
      .v = channels_from(0, own.head_size),
      .gates = {.decay = {steps_, own.heads()},
                .strength = {steps_, own.heads()},
                .rates = {for_each_head("ssm_a")},
                .bias = {memory.floats(
                    {&weights.tensor("ssm_dt.bias", {whole.heads()}), {.columns = {heads}}})}},
      .state = {.initial = state.slots,
                .final = state.slots,
                .slot_stride = slot_floats(state),
                .head_stride = int64_t{own.head_size} * own.state_size,
                .value_stride = own.state_size},
      .out = {y, own.inner_width(), own.head_size},
      .scratch = memory.scratch(
          "Mamba",
          std::max(conv_.scratch_bytes(limits), delta_scratch_bytes(shape, limits.tokens, limits.sequences))),
      .update = StateUpdate::Mamba2,
  };
  scan_ = StateScan(memory, rule);
  gated_norm_ = {
      .groups = own.groups,
      .group_size = own.group_size(),
      .head_size = own.head_size,
      .y = y,
      .gate = gates_,
      .x = channels_,
      .x_stride = own.conv_channels(),
      .skips = for_each_head("ssm_d"),
      .weight = memory.floats(
          {&weights.tensor("ssm_norm.weight", {whole.group_size(), whole.groups}), {.rows = {groups}}}),
      .epsilon = weights.hyperparameters().norm_epsilon,
  };
}

void Mamba2::forward(const Pass& pass, Destination out) const {
  if (inputs_.empty()) return;
  MambaNormOp gated_norm = gated_norm_;
  gated_norm.tokens = pass.tokens;

  project(*pass.ops, {pass.hidden, pass.tokens, norm_},
          {{&inputs_.at(0), gates_}, {&inputs_.at(1), channels_}, {&inputs_.at(2), steps_}});
  conv_.forward(pass, scan_.rule().scratch);
  scan_.forward(pass);
  pass.ops->recurrent().mamba_norm(gated_norm);
  project(*pass.ops, {gated_norm.y, pass.tokens}, output_, out);
}

}  // namespace trivet
