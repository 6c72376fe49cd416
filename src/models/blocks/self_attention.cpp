#include "models/blocks/self_attention.h"

#include <climits>
#include <numeric>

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

SelfAttention::SelfAttention(const WeightReader& weights, const AttentionSpec& spec)
    : has_window_cache_(spec.window > 0 && !spec.keeps_all_positions), mask_(spec.mask) {
  const HeadShard own = own_heads(weights, spec);
  if (own.heads.count == 0) return;

  ModelMemory& memory = weights.memory();
  const int max_attended = spec.window > 0 ? spec.window : INT_MAX;
  memory.declare(AttentionWork{spec.heads, spec.key_size, has_window_cache_ ? 0 : max_attended});
  const KvCacheShape shape{own.kv_heads.count, spec.key_size, has_window_cache_ ? spec.window : 0};
  const KvCache cache =
      spec.fills_cache ? memory.kv_cache(spec.cache, shape) : memory.shared_kv_cache(spec.cache, shape);
  attention_ = {
      .heads = own.heads.count,
      .kv_heads = own.kv_heads.count,
      .head_size = spec.key_size,
      .q_norm = spec.norms_heads ? weights.norm("attn_q_norm", spec.key_size) : RmsNorm{},
      .k_norm = spec.norms_heads && spec.fills_cache ? weights.norm("attn_k_norm", spec.key_size) : RmsNorm{},
      .rope = spec.rope->on_device(memory, spec.pairing),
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

  norm_ = weights.norm("attn_norm", width);
  attention_.q = weights.memory().activations("queries", query.outputs);
  if (spec.fills_cache) {
    inputs_ = weights.fusable_linears("attn_qkv", width, {query, key, value});
    attention_.k = keys_ = weights.memory().activations("keys", key.outputs);
    attention_.v = values_ = weights.memory().activations("values", value.outputs);
  } else {
    inputs_ = {weights.linear(query.name, width, query.outputs, {.rows = query.rows})};
  }
  output_ = weights.linear("attn_output", spec.heads * spec.value_size, width,
                           {.columns = {own.heads.times(spec.value_size)}});
}

void SelfAttention::forward(const Pass& pass, Destination out) const {
  // A row split may leave a device no heads.
  if (attention_.heads == 0) return;
  AttentionOp attention = attention_;
  attention.batch = has_window_cache_ ? pass.window_batch : pass.batch;
  if (mask_ == AttentionSpec::Mask::Causal) attention.batch.last_visible = nullptr;

  const Input input{pass.hidden, pass.tokens, norm_};
  if (attention.writes_cache()) {
    project(*pass.ops, input,
            {{&inputs_.at(0), attention.q}, {&inputs_.at(1), keys_}, {&inputs_.at(2), values_}});
  } else {
    project(*pass.ops, input, inputs_.front(), {attention.q});
  }
  pass.ops->attention(attention);
  project(*pass.ops, {attention.out, pass.tokens}, output_, out);
}

}  // namespace trivet
