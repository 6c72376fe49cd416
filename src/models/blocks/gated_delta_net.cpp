#include "models/blocks/gated_delta_net.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace trivet {
namespace {

/// Far beyond any real model, and small enough that no size overflows.
constexpr int kMaxDeltaHeads = 1024;
/// The delta rule takes heads whose sizes are multiples of this.
constexpr int kHeadSizeStep = 4;

int key_width(const DeltaShape& shape) { return shape.key_heads * shape.key_size; }
int value_width(const DeltaShape& shape) { return shape.value_heads * shape.value_size; }
int channel_count(const DeltaShape& shape) { return 2 * key_width(shape) + value_width(shape); }

/// Where the output matrix cannot be cut between heads, one device takes them all.
Range own_key_heads(const WeightReader& weights, const DeltaShape& shape) {
  const int columns = weights.column_granule("ssm_out");
  const int heads = columns / std::gcd(columns, shape.value_size);
  return weights.shard().of(shape.key_heads, shape.key_heads % heads == 0 ? heads : shape.key_heads);
}

/// The columns of a rotated output matrix cannot be put into GGUF's order of heads, so the heads take theirs.
DeltaRuleOp::HeadOrder head_order_of(const WeightReader& weights) {
  const Tensor* output = weights.find("ssm_out.weight");
  const bool is_grouped =
      output != nullptr && output->rotation != nullptr && output->rotation->groups_value_heads;
  return is_grouped ? DeltaRuleOp::HeadOrder::Grouped : DeltaRuleOp::HeadOrder::Tiled;
}

}  // namespace

/// Some key heads and the value heads that read them, which make a delta net of their own.
struct GatedDeltaNet::HeadGroup {
  DeltaShape shape;
  std::vector<Range> value_heads;
  std::vector<Range> values;
  std::vector<Range> channels;
  std::vector<Range> output_columns;

  HeadGroup(const DeltaShape& whole, Range key_heads, DeltaRuleOp::HeadOrder order) : shape(whole) {
    const bool is_grouped = order == DeltaRuleOp::HeadOrder::Grouped;
    shape.key_heads = key_heads.count;
    shape.value_heads = whole.value_heads / whole.key_heads * key_heads.count;
    // Empty lists take all.
    if (key_heads.count == whole.key_heads && !is_grouped) return;

    const Range queries = key_heads.times(whole.key_size);
    channels = {queries, {key_width(whole) + queries.first, queries.count}};
    // In GGUF, value head h reads key head h mod key_heads.
    const int run = is_grouped ? 1 : key_heads.count;
    for (int key = key_heads.first; key < key_heads.first + key_heads.count; key += run) {
      for (int first = key; first < whole.value_heads; first += whole.key_heads) {
        value_heads.push_back({first, run});
        values.push_back(value_heads.back().times(whole.value_size));
        channels.push_back({2 * key_width(whole) + values.back().first, values.back().count});
      }
    }
    output_columns = is_grouped ? std::vector{key_heads.times(value_width(whole) / whole.key_heads)} : values;
  }
};

GatedDeltaNet::Spec GatedDeltaNet::read_spec(Settings& settings) {
  // GGUF keeps these under the keys that it has for Mamba.
  const int key_heads = settings.integer("ssm.group_count", 1, kMaxDeltaHeads);
  const int value_heads = settings.multiple_of("ssm.time_step_rank", key_heads, kMaxDeltaHeads);
  const int values = settings.multiple_of("ssm.inner_size", value_heads * kHeadSizeStep,
                                          value_heads * DeltaShape::kMaxHeadSize);
  return {
      .shape = {.key_heads = key_heads,
                .value_heads = value_heads,
                .key_size = settings.multiple_of("ssm.state_size", kHeadSizeStep, DeltaShape::kMaxHeadSize),
                .value_size = values / value_heads},
      .conv_width = settings.integer("ssm.conv_kernel", 2, Conv::kMaxWidth)};
}

GatedDeltaNet::GatedDeltaNet(const WeightReader& weights, const Spec& spec) : output_gate_(spec.output_gate) {
  const DeltaShape& whole = spec.shape;
  const HeadGroup own(whole, own_key_heads(weights, whole), head_order_of(weights));
  if (own.shape.key_heads == 0) return;

  weights.memory().declare(OpFamily::Recurrent);
  const int width = weights.hyperparameters().width;
  const auto branches = [&](std::string_view fused, const FusablePart& first, const FusablePart& second) {
    const std::vector<Linear> linears = weights.fusable_linears(fused, width, {first, second});
    return std::pair(Branch{linears[0], weights.memory().activations(first.name, first.outputs)},
                     Branch{linears[1], weights.memory().activations(second.name, second.outputs)});
  };
  if (spec.norms_input) norm_ = weights.norm("attn_norm", width);
  std::tie(channels_, gate_) = branches("attn_qkv_gate", {"attn_qkv", channel_count(whole), own.channels},
                                        {"attn_gate", value_width(whole), own.values});
  std::tie(beta_, alpha_) = branches("ssm_beta_alpha", {"ssm_beta", whole.value_heads, own.value_heads},
                                     {"ssm_alpha", whole.value_heads, own.value_heads});
  output_ = weights.linear("ssm_out", value_width(whole), width, {.columns = own.output_columns});
  conv_ =
      CausalConv(weights, {"ssm_conv1d", spec.conv_width, channel_count(whole), own.channels}, channels_.out);
  prepare_rule(weights, spec, own);
}

void GatedDeltaNet::prepare_rule(const WeightReader& weights, const Spec& spec, const HeadGroup& own) {
  ModelMemory& memory = weights.memory();
  const DeltaShape& shape = own.shape;
  const int channels = channel_count(shape);
  const auto channels_from = [&](int first, int head_size) {
    return TokenRows<const void>{channels_.out != nullptr ? channels_.out + first : nullptr, channels,
                                 head_size};
  };
  const auto for_each_head = [&](std::string_view name) {
    return TypedValues{
        memory.floats({&weights.tensor(name, {spec.shape.value_heads}), {.columns = own.value_heads}})};
  };
  const RmsNorm norm = weights.norm("ssm_norm", shape.value_size);
  const State state = memory.state(sizeof(float) * value_width(shape) * shape.key_size);
  const StepLimits limits = memory.limits();
  const size_t scratch_bytes =
      std::max(conv_.scratch_bytes(limits), delta_scratch_bytes(shape, limits.tokens, limits.sequences));
  DeltaRuleOp rule{
      .shape = shape,
      .head_order = head_order_of(weights),
      .q = channels_from(0, shape.key_size),
      .k = channels_from(key_width(shape), shape.key_size),
      .v = channels_from(2 * key_width(shape), shape.value_size),
      .normalize = true,
      .scale = 1 / std::sqrt(static_cast<float>(shape.key_size)),
      .gates = {.decay = {alpha_.out, shape.value_heads},
                .strength = {beta_.out, shape.value_heads},
                .rates = for_each_head("ssm_a"),
                .bias = for_each_head("ssm_dt.bias")},
      .state = {.initial = state.slots,
                .final = state.slots,
                .slot_stride = slot_floats(state),
                .head_stride = int64_t{shape.value_size} * shape.key_size,
                .value_stride = shape.key_size},
      .norm = {.gate = {gate_.out, value_width(shape), shape.value_size},
               .weight = {norm.weight},
               .epsilon = norm.epsilon},
      .out = {memory.activations("attended", value_width(spec.shape)), value_width(shape), shape.value_size},
      .scratch = memory.scratch("delta net", scratch_bytes),
  };
  if (output_gate_ != Activation::Function::Silu) {
    rule.norm = {};
    unfused_norm_ = norm;
  }
  scan_ = StateScan(memory, rule);
}

/// The delta rule's own norm has only the SiLU gate.
void GatedDeltaNet::apply_unfused_gate(Ops& ops, int tokens) const {
  const DeltaRuleOp& rule = scan_.rule();
  auto* heads = static_cast<float*>(rule.out.data);
  normalize(ops, {heads, tokens * rule.shape.value_heads, unfused_norm_}, rule.shape.value_size, {heads});
  ops.pointwise({.x = gate_.out,
                 .rows = tokens,
                 .columns = value_width(rule.shape),
                 .activation = {output_gate_},
                 .times = heads,
                 .out = heads});
}

void GatedDeltaNet::forward(const Pass& pass, Destination out) const {
  // A row split may leave a device no heads.
  const DeltaRuleOp& rule = scan_.rule();
  if (rule.shape.key_heads == 0) return;

  project(*pass.ops, {pass.hidden, pass.tokens, norm_},
          {{&channels_.linear, channels_.out},
           {&gate_.linear, gate_.out},
           {&alpha_.linear, alpha_.out},
           {&beta_.linear, beta_.out}});
  conv_.forward(pass, rule.scratch);
  scan_.forward(pass);
  if (output_gate_ != Activation::Function::Silu) apply_unfused_gate(*pass.ops, pass.tokens);
  project(*pass.ops, {static_cast<const float*>(rule.out.data), pass.tokens}, output_, out);
}

}  // namespace trivet
