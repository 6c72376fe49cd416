#include "models/self_attention.h"

namespace trivet {

SelfAttention::SelfAttention(const WeightReader& weights, Style style) {
  const Hyperparameters& model = weights.hyperparameters();
  norm_ = weights.norm("attn_norm", model.width);
  query_ = weights.linear("attn_q", model.width, model.query_width());
  key_ = weights.linear("attn_k", model.width, model.kv_width());
  value_ = weights.linear("attn_v", model.width, model.kv_width());
  output_ = weights.linear("attn_output", model.query_width(), model.width);

  const KvCache cache = weights.memory().kv_cache(model.kv_heads, model.head_size);
  attention_ = {
      .heads = model.heads,
      .kv_heads = model.kv_heads,
      .head_size = model.head_size,
      .q_norm = style.norms_heads ? weights.norm("attn_q_norm", model.head_size) : RmsNorm{},
      .k_norm = style.norms_heads ? weights.norm("attn_k_norm", model.head_size) : RmsNorm{},
      .rope = {.frequencies = weights.memory().constants(model.rotation.frequencies),
               .dimensions = 2 * static_cast<int>(model.rotation.frequencies.size()),
               .pairing = style.pairing,
               .magnitude = model.rotation.magnitude},
      .scale = model.attention_scale,
      .window = model.window,
      .keys = cache.keys,
      .values = cache.values,
  };
}

void SelfAttention::forward(const Pass& pass, const RaggedBatch& batch) const {
  const Activations& a = pass.activations;
  AttentionOp attention = attention_;
  attention.batch = batch;
  attention.q = a.q;
  attention.k = a.k;
  attention.v = a.v;
  attention.out = a.attended;

  project(*pass.ops, {pass.residual, pass.tokens, norm_}, {{&query_, a.q}, {&key_, a.k}, {&value_, a.v}});
  pass.ops->attention(attention);
  project_and_add(*pass.ops, {a.attended, pass.tokens}, output_, pass.residual);
}

}  // namespace trivet
