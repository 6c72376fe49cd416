#include "models/families/deepseek4/attention.h"

#include <climits>
#include <cmath>

namespace trivet::deepseek4 {

Attention::Attention(const WeightReader& weights, const AttentionConfig& config)
    : output_down_(weights, "attn_output_a", config.output_groups,
                   config.query_width() / config.output_groups, config.output_rank) {
  const int width = weights.hyperparameters().width;
  const int ratio = config.ratios[weights.layer()];
  const int output_rank = config.output_groups * config.output_rank;
  query_down_ = weights.linear("attn_q_a", width, config.query_rank);
  latent_norm_ = weights.norm("attn_q_a_norm", config.query_rank);
  query_up_ = weights.linear("attn_q_b", config.query_rank, config.query_width());
  key_value_ = weights.linear("attn_kv", width, config.head_size);
  output_up_ = weights.linear("attn_output_b", output_rank, width);

  ModelMemory& memory = weights.memory();
  memory.declare(OpFamily::CompressedAttention);
  memory.declare(AttentionWork{config.heads, config.head_size, /*max_attended=*/ratio == 0 ? 0 : INT_MAX});
  // DeepSeek-V4 stretches positions by YaRN, but leaves out its factor on the rotated values.
  Rope rope =
      (ratio == 0 ? config.window_rope : config.block_rope)->on_device(memory, Rope::Pairing::Adjacent);
  rope.magnitude = 1;
  if (ratio != 0) compressor_.emplace(weights, "attn_compressor", config.head_size, ratio, rope);
  if (ratio == kSparseRatio) indexer_.emplace(weights, config, rope);

  latents_ = memory.activations("query latents", config.query_rank);
  queries_ = memory.activations("queries", config.query_width());
  key_values_ = memory.activations("keys", config.head_size);
  group_outputs_ = memory.activations("group outputs", output_rank);
  attention_ = {.heads = config.heads,
                .size = config.head_size,
                .q = queries_,
                .kv = key_values_,
                .norm = weights.norm("attn_kv_a_norm", config.head_size),
                .rope = rope,
                .scale = 1 / std::sqrt(static_cast<float>(config.head_size)),
                .sinks = memory.floats({&weights.tensor("attn_sinks.weight", {config.heads})}),
                .window = config.window,
                .blocks = compressor_ ? compressor_->entries() : PagedEntries{},
                .chosen = indexer_ ? indexer_->chosen() : nullptr,
                .chosen_count = config.chosen_blocks,
                .groups = config.output_groups,
                .out = memory.activations("attended", config.query_width())};
  const State state = memory.state(attention_.state_bytes());
  attention_.recent = {reinterpret_cast<uint16_t*>(state.slots), state.slot_bytes};
  attention_.own_entries =
      reinterpret_cast<uint16_t*>(memory.activations("own entries", config.head_size / 2));
  attention_.partials = reinterpret_cast<float*>(memory.scratch("partial sums", attention_.partial_bytes()));
}

void Attention::forward(const Pass& pass, Destination out) const {
  Ops& ops = *pass.ops;
  const Input latent{latents_, pass.tokens, latent_norm_};
  CompressedAttentionOp attention = attention_;
  attention.batch = pass.batch;

  project(ops, {pass.hidden, pass.tokens}, {{&query_down_, latents_}, {&key_value_, key_values_}});
  project(ops, latent, {{&query_up_, queries_}});
  if (compressor_) compressor_->forward(pass);
  if (indexer_) indexer_->forward(pass, latent);
  ops.compressed().attention(attention);
  output_down_.forward(ops, attention.out, pass.tokens, group_outputs_);
  project(ops, {group_outputs_, pass.tokens}, output_up_, out);
}

}  // namespace trivet::deepseek4
