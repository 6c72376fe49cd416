#include "models/families/deepseek2/latent_attention.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

#include "base/fail.h"

namespace trivet::deepseek2 {
namespace {

/// transformers gives the two inner norms this epsilon, whatever the model's is.
RmsNorm inner_norm(const WeightReader& weights, std::string_view name, int width) {
  return {weights.norm(name, width).weight, 1e-6F};
}

/// Leaves out the op's input, output and scratch.
HeadProjectOp read_head_matrices(const WeightReader& weights, std::string_view name, int inputs, int outputs,
                                 int heads, Range own) {
  const TensorPart part{&weights.tensor(name, {inputs, outputs, heads}), {.rows = {own.times(outputs)}}};
  if (weights.memory().max_slice_rows(part) < part.rows())
    fail("tensor {} is larger than the device's largest allocation; use --device CPU", part.tensor->name);
  return {.tokens = weights.memory().limits().tokens,
          .heads = own.count,
          .weights = weights.memory().matrix(part, part.rows(), {}).front()};
}

}  // namespace

LatentAttention::LatentAttention(const WeightReader& weights, const Spec& spec) {
  // The output matrix can be cut only between the blocks of its format.
  const int granule = weights.column_granule("attn_output");
  const Range own = weights.shard().of(spec.heads, granule / std::gcd(granule, spec.value_size));
  if (own.count == 0) return;
  read_inputs(weights, spec, own);

  ModelMemory& memory = weights.memory();
  memory.declare(AttentionWork{spec.heads, spec.latent_size + spec.rotated_size, INT_MAX});
  const KvCache cache = memory.kv_cache(fmt::format("latents of layer {}", weights.layer()),
                                        {.kv_heads = 1, .head_size = spec.rotated_size, .is_latent = true});
  float* const in_latent = memory.activations("heads in the latent", spec.heads * spec.latent_size);
  attention_ = {.heads = own.count,
                .kv_heads = 1,
                .head_size = spec.rotated_size,
                .q = memory.activations("queries", spec.heads * spec.rotated_size),
                .k = key_,
                .v = latent_,
                .v_norm = inner_norm(weights, "attn_kv_a_norm", spec.latent_size),
                .rope = spec.rope->on_device(memory, Rope::Pairing::Adjacent),
                .scale = 1 / std::sqrt(static_cast<float>(spec.plain_size + spec.rotated_size)),
                .keys = cache.keys,
                .values = cache.values,
                .out = in_latent,
                .value_size = spec.latent_size,
                .latent_q = in_latent};

  into_latent_ =
      read_head_matrices(weights, "attn_k_b.weight", spec.plain_size, spec.latent_size, spec.heads, own);
  into_latent_.x = plain_;
  into_latent_.out = in_latent;
  out_of_latent_ =
      read_head_matrices(weights, "attn_v_b.weight", spec.latent_size, spec.value_size, spec.heads, own);
  out_of_latent_.x = in_latent;
  out_of_latent_.out = memory.activations("attended", spec.heads * spec.value_size);
  into_latent_.scratch = out_of_latent_.scratch =
      memory.scratch("head matmuls", std::max(into_latent_.scratch_bytes(), out_of_latent_.scratch_bytes()));
  output_ = weights.linear("attn_output", spec.heads * spec.value_size, weights.hyperparameters().width,
                           {.columns = {own.times(spec.value_size)}});
}

void LatentAttention::read_inputs(const WeightReader& weights, const Spec& spec, Range own) {
  const int width = weights.hyperparameters().width;
  const int cached_size = spec.latent_size + spec.rotated_size;
  norm_ = weights.norm("attn_norm", width);
  to_low_rank_ = weights.linear("attn_q_a", width, spec.query_rank);
  to_latent_ = weights.linear("attn_kv_a_mqa", width, cached_size, {.rows = {{0, spec.latent_size}}});
  to_key_ =
      weights.linear("attn_kv_a_mqa", width, cached_size, {.rows = {{spec.latent_size, spec.rotated_size}}});

  const int query_size = spec.plain_size + spec.rotated_size;
  const auto part_of_each_head = [&](int first, int count) {
    Cut cut;
    for (int head = own.first; head < own.first + own.count; ++head)
      cut.rows.push_back({head * query_size + first, count});
    return weights.linear("attn_q_b", spec.query_rank, spec.heads * query_size, cut);
  };
  query_norm_ = inner_norm(weights, "attn_q_a_norm", spec.query_rank);
  to_plain_ = part_of_each_head(0, spec.plain_size);
  to_rotated_ = part_of_each_head(spec.plain_size, spec.rotated_size);

  ModelMemory& memory = weights.memory();
  low_rank_ = memory.activations("low-rank queries", spec.query_rank);
  latent_ = memory.activations("values", spec.latent_size);
  key_ = memory.activations("keys", spec.rotated_size);
  plain_ = memory.activations("plain queries", spec.heads * spec.plain_size);
}

void LatentAttention::forward(const Pass& pass, Destination out) const {
  // A row split may leave a device no heads.
  if (attention_.heads == 0) return;
  Ops& ops = *pass.ops;
  const auto project_heads = [&](HeadProjectOp op) {
    op.tokens = pass.tokens;
    ops.head_project(op);
  };
  AttentionOp attention = attention_;
  attention.batch = pass.batch;
  attention.batch.last_visible = nullptr;

  project(ops, {pass.hidden, pass.tokens, norm_},
          {{&to_low_rank_, low_rank_}, {&to_latent_, latent_}, {&to_key_, key_}});
  project(ops, {low_rank_, pass.tokens, query_norm_}, {{&to_plain_, plain_}, {&to_rotated_, attention.q}});
  project_heads(into_latent_);
  ops.attention(attention);
  project_heads(out_of_latent_);
  project(ops, {out_of_latent_.out, pass.tokens}, output_, out);
}

}  // namespace trivet::deepseek2
