#include "models/blocks/self_attention.h"

#include <climits>
#include <numeric>
#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

/// The heads of this device. The output matrix can be cut only between the blocks of its format.
HeadShard own_heads(const WeightReader& weights, const AttentionSpec& spec) {
  if (spec.heads == 0 || spec.kv_heads == 0) {
    fail("the model's setting attention.{} is 0 in layer {}, which has attention; use another model or file",
         spec.heads == 0 ? "head_count" : "head_count_kv", weights.layer());
  }
  const int granule = weights.column_granule("attn_output");
  return weights.shard().of_heads(spec.heads, spec.kv_heads, granule / std::gcd(granule, spec.value_size));
}

}  // namespace

RmsNorm unweighted_norm(const WeightReader& weights) {
  static const std::vector<float> kOnes(kMaxHeadSize, 1);
  return {weights.memory().constants(kOnes), weights.hyperparameters().norm_epsilon};
}

SelfAttention::SelfAttention(const WeightReader& weights, const AttentionSpec& spec)
    : has_window_cache_(spec.window > 0 && !spec.keeps_all_positions), mask_(spec.mask) {
  const HeadShard own = own_heads(weights, spec);
  if (own.heads.count == 0) return;

  ModelMemory& memory = weights.memory();
  const int max_attended = spec.window > 0 ? spec.window : INT_MAX;
  memory.declare(AttentionWork{spec.heads, spec.key_size, has_window_cache_ ? 0 : max_attended});
  const KvCacheShape shape{own.kv_heads.count, spec.key_size, has_window_cache_ ? spec.window : 0};
  // In a row split, layers share a cache only if they have the same KV heads.
  const std::string name = fmt::format("{} from head {}", spec.cache, own.kv_heads.first);
  const KvCache cache = spec.fills_cache ? memory.kv_cache(name, shape) : memory.shared_kv_cache(name, shape);
  attention_ = {
      .heads = own.heads.count,
      .kv_heads = own.kv_heads.count,
      .head_size = spec.key_size,
      .q_norm = spec.norms_heads ? weights.norm("attn_q_norm", spec.key_size) : RmsNorm{},
      .k_norm = spec.norms_heads && spec.fills_cache ? weights.norm("attn_k_norm", spec.key_size) : RmsNorm{},
      .v_norm = spec.norms_values && spec.fills_cache ? unweighted_norm(weights) : RmsNorm{},
      .rope = spec.rope->on_device(memory, spec.pairing),
      .temperature = spec.temperature,
      .scale = spec.scale,
      .window = spec.window,
      .keys = cache.keys,
      .values = cache.values,
      .out = memory.activations("attended", spec.heads * spec.value_size),
      .gated = spec.gated,
      .value_size = spec.value_size,
  };
  if (spec.has_sinks) {
    attention_.sinks =
        memory.floats({&weights.tensor("attn_sinks.weight", {spec.heads}), {.columns = {own.heads}}});
  }
  if (const std::span<const int32_t> axes = spec.rope->axes; !axes.empty())
    rope_axes_ = reinterpret_cast<const int32_t*>(memory.constant_bytes(std::as_bytes(axes)));
  read_projections(weights, spec, own);
}

void SelfAttention::read_projections(const WeightReader& weights, const AttentionSpec& spec,
                                     const HeadShard& own) {
  const int width = weights.hyperparameters().width;
  const auto part = [](std::string_view name, int heads, Range own_range, int size) {
    return FusablePart{name, heads * size, {own_range.times(size)}};
  };
  const FusablePart query = part("attn_q", spec.heads, own.heads, attention_.query_stride());
  const FusablePart key = part("attn_k", spec.kv_heads, own.kv_heads, spec.key_size);
  const FusablePart value = part("attn_v", spec.kv_heads, own.kv_heads, spec.value_size);

  if (spec.norms_input) norm_ = weights.norm("attn_norm", width);
  attention_.q = weights.memory().activations("queries", query.outputs);
  if (!spec.fills_cache) {
    // A file may keep the keys and values that such a layer does not use.
    const bool is_fused = weights.find("attn_qkv.weight") != nullptr;
    inputs_ = {weights.linear(is_fused ? "attn_qkv" : query.name, width,
                              query.outputs + (is_fused ? key.outputs + value.outputs : 0),
                              {.rows = query.rows})};
  } else if (spec.takes_values_from_keys) {
    inputs_ = weights.fusable_linears("attn_qkv", width, {query, key});
    attention_.k = attention_.v = keys_ = weights.memory().activations("keys", key.outputs);
  } else {
    inputs_ = weights.fusable_linears("attn_qkv", width, {query, key, value});
    attention_.k = keys_ = weights.memory().activations("keys", key.outputs);
    attention_.v = values_ = weights.memory().activations("values", value.outputs);
  }
  if (spec.has_gate_matrix) {
    const FusablePart gate = part("attn_gate", spec.heads, own.heads, spec.value_size);
    gate_ = weights.linear(gate.name, width, gate.outputs, {.rows = gate.rows});
    gates_ = weights.memory().activations("attention gates", gate.outputs);
  }
  output_ = weights.linear("attn_output", spec.heads * spec.value_size, width,
                           {.columns = {own.heads.times(spec.value_size)}});
}

void SelfAttention::project_inputs(const Pass& pass) const {
  const Input input{pass.hidden, pass.tokens, norm_};
  const LinearOutput queries{&inputs_.front(), attention_.q};
  if (values_ != nullptr) {
    project(*pass.ops, input, {queries, {&inputs_.at(1), keys_}, {&inputs_.at(2), values_}});
  } else if (keys_ != nullptr) {
    project(*pass.ops, input, {queries, {&inputs_.at(1), keys_}});
  } else {
    project(*pass.ops, input, {queries});
  }
  if (gates_ != nullptr) project(*pass.ops, input, gate_, {gates_});
}

/// AttentionOp has one position for a token. An image's tokens have three, so they are rotated before it.
void SelfAttention::rotate_on_grid(const Pass& pass, AttentionOp& attention) const {
  const Rope rope = std::exchange(attention.rope, {});
  const auto rotate = [&](float* x, int heads, int stride, RmsNorm& norm) {
    pass.ops->rope({x, pass.tokens, heads, attention.head_size, stride, std::exchange(norm, {}), rope,
                    rope_axes_, pass.grid_positions});
  };
  rotate(attention.q, attention.heads, attention.query_stride(), attention.q_norm);
  if (keys_ != nullptr) rotate(keys_, attention.kv_heads, attention.head_size, attention.k_norm);
}

void SelfAttention::forward(const Pass& pass, Destination out, const SparseBlocks& sparse) const {
  // A row split may leave a device no heads.
  if (attention_.heads == 0) return;
  AttentionOp attention = attention_;
  attention.batch = has_window_cache_ ? pass.window_batch : pass.batch;
  attention.sparse = sparse;
  if (mask_ == AttentionSpec::Mask::Causal) attention.batch.last_visible = nullptr;
  if (mask_ == AttentionSpec::Mask::Encoder && attention.window > 0)
    attention.batch.last_visible = pass.last_in_window;

  project_inputs(pass);
  if (rope_axes_ != nullptr && pass.grid_positions.values != nullptr) rotate_on_grid(pass, attention);
  pass.ops->attention(attention);
  if (gates_ != nullptr) {
    pass.ops->pointwise({.x = gates_,
                         .rows = pass.tokens,
                         .columns = attention.heads * attention.value_head_size(),
                         .activation = {Activation::Function::Sigmoid},
                         .times = attention.out,
                         .out = attention.out});
  }
  project(*pass.ops, {attention.out, pass.tokens}, output_, out);
}

}  // namespace trivet
