#include "models/blocks/self_attention.h"

#include <numeric>

#include "base/fail.h"

namespace trivet {

SelfAttention::SelfAttention(const WeightReader& weights, Style style) {
  const Hyperparameters& model = weights.hyperparameters();
  const auto [heads, kv_heads] = model.layer_heads[weights.layer()];
  if (heads == 0 || kv_heads == 0) {
    fail("the model's setting attention.{} is 0 in layer {}, which has attention; use another model or file",
         heads == 0 ? "head_count" : "head_count_kv", weights.layer());
  }
  const int query_width = heads * model.head_size;
  const int kv_width = kv_heads * model.head_size;
  const int granule = weights.column_granule("attn_output");
  const HeadShard own =
      weights.shard().of_heads(heads, kv_heads, granule / std::gcd(granule, model.head_size));
  if (own.heads.count == 0) return;
  const Range queries = own.heads.times(model.head_size);
  const Range keys = own.kv_heads.times(model.head_size);
  norm_ = weights.norm("attn_norm", model.width);
  const int per_query = style.gated ? 2 : 1;
  const std::vector<Linear> qkv =
      weights.fusable_linears("attn_qkv", model.width,
                              {{"attn_q", per_query * query_width, {queries.times(per_query)}},
                               {"attn_k", kv_width, {keys}},
                               {"attn_v", kv_width, {keys}}});
  query_ = qkv[0];
  key_ = qkv[1];
  value_ = qkv[2];
  output_ = weights.linear("attn_output", query_width, model.width, {.columns = {queries}});

  ModelMemory& memory = weights.memory();
  const Rotation& rotation = style.rotation != nullptr ? *style.rotation : model.rotation;
  has_window_cache_ = style.reach == Reach::WindowCache && model.window > 0;
  const KvCache cache = has_window_cache_ ? memory.window_cache(own.kv_heads.count, model.head_size)
                                          : memory.kv_cache(own.kv_heads.count, model.head_size);
  keys_ = memory.activations("keys", kv_width);
  values_ = memory.activations("values", kv_width);
  attention_ = {
      .heads = own.heads.count,
      .kv_heads = own.kv_heads.count,
      .head_size = model.head_size,
      .q = memory.activations("queries", per_query * query_width),
      .k = keys_,
      .v = values_,
      .q_norm = style.norms_heads ? weights.norm("attn_q_norm", model.head_size) : RmsNorm{},
      .k_norm = style.norms_heads ? weights.norm("attn_k_norm", model.head_size) : RmsNorm{},
      .rope = {.frequencies = memory.constants(rotation.frequencies),
               .dimensions = 2 * static_cast<int>(rotation.frequencies.size()),
               .pairing = style.pairing,
               .magnitude = rotation.magnitude},
      .scale = model.attention_scale,
      .window = style.reach == Reach::Everything ? 0 : model.window,
      .keys = cache.keys,
      .values = cache.values,
      .out = memory.activations("attended", query_width),
      .gated = style.gated,
  };
  if (style.has_sinks) {
    attention_.sinks =
        memory.floats({&weights.tensor("attn_sinks.weight", {heads}), {.columns = {own.heads}}});
  }
}

void SelfAttention::forward(const Pass& pass, const Batch& batch) const {
  if (attention_.heads == 0) return;
  AttentionOp attention = attention_;
  attention.batch = has_window_cache_ ? batch.in_window : batch.whole;

  project(*pass.ops, {pass.residual, pass.tokens, norm_},
          {{&query_, attention.q}, {&key_, keys_}, {&value_, values_}});
  pass.ops->attention(attention);
  project_and_add(*pass.ops, {attention.out, pass.tokens}, output_, pass.sum);
}

}  // namespace trivet
