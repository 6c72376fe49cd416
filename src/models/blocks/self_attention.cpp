#include "models/blocks/self_attention.h"

#include <climits>
#include <numeric>

#include "base/fail.h"

namespace trivet {

SelfAttention::SelfAttention(const WeightReader& weights, const AttentionSpec& spec) {
  const int width = weights.hyperparameters().width;
  const int heads = spec.heads;
  const int kv_heads = spec.kv_heads;
  if (heads == 0 || kv_heads == 0) {
    fail("the model's setting attention.{} is 0 in layer {}, which has attention; use another model or file",
         heads == 0 ? "head_count" : "head_count_kv", weights.layer());
  }
  const int query_width = heads * spec.key_size;
  const int kv_width = kv_heads * spec.key_size;
  const int granule = weights.column_granule("attn_output");
  const HeadShard own = weights.shard().of_heads(heads, kv_heads, granule / std::gcd(granule, spec.key_size));
  if (own.heads.count == 0) return;
  const Range queries = own.heads.times(spec.key_size);
  const Range keys = own.kv_heads.times(spec.key_size);
  norm_ = weights.norm("attn_norm", width);
  const int per_query = spec.gated ? 2 : 1;
  const std::vector<Linear> qkv =
      weights.fusable_linears("attn_qkv", width,
                              {{"attn_q", per_query * query_width, {queries.times(per_query)}},
                               {"attn_k", kv_width, {keys}},
                               {"attn_v", kv_width, {keys}}});
  query_ = qkv[0];
  key_ = qkv[1];
  value_ = qkv[2];
  output_ = weights.linear("attn_output", query_width, width, {.columns = {queries}});

  ModelMemory& memory = weights.memory();
  has_window_cache_ = spec.window > 0 && !spec.keeps_all_positions;
  const int reach = spec.window > 0 ? spec.window : INT_MAX;
  memory.declare(AttentionWork{heads, spec.key_size, has_window_cache_ ? 0 : reach});
  const KvCache cache =
      memory.kv_cache(spec.cache, {own.kv_heads.count, spec.key_size, has_window_cache_ ? spec.window : 0});
  keys_ = memory.activations("keys", kv_width);
  values_ = memory.activations("values", kv_width);
  attention_ = {
      .heads = own.heads.count,
      .kv_heads = own.kv_heads.count,
      .head_size = spec.key_size,
      .q = memory.activations("queries", per_query * query_width),
      .k = keys_,
      .v = values_,
      .q_norm = spec.norms_heads ? weights.norm("attn_q_norm", spec.key_size) : RmsNorm{},
      .k_norm = spec.norms_heads ? weights.norm("attn_k_norm", spec.key_size) : RmsNorm{},
      .rope = spec.rope->on_device(memory, spec.pairing),
      .scale = spec.scale,
      .window = spec.window,
      .keys = cache.keys,
      .values = cache.values,
      .out = memory.activations("attended", query_width),
      .gated = spec.gated,
  };
  if (spec.has_sinks) {
    attention_.sinks =
        memory.floats({&weights.tensor("attn_sinks.weight", {heads}), {.columns = {own.heads}}});
  }
}

void SelfAttention::forward(const Pass& pass, Destination out) const {
  // A row split may leave a device no heads.
  if (attention_.heads == 0) return;
  AttentionOp attention = attention_;
  attention.batch = has_window_cache_ ? pass.window_batch : pass.batch;

  project(*pass.ops, {pass.hidden, pass.tokens, norm_},
          {{&query_, attention.q}, {&key_, keys_}, {&value_, values_}});
  pass.ops->attention(attention);
  project(*pass.ops, {attention.out, pass.tokens}, output_, out);
}

}  // namespace trivet
