#include "models/families/deepseek4/indexer.h"

namespace trivet::deepseek4 {

Indexer::Indexer(const WeightReader& weights, const AttentionConfig& config, const Rope& rope)
    : compressor_(weights, "indexer_compressor", config.index_size, kSparseRatio, rope) {
  // 32 MiB. A score for every pair of a step's token and a block would take 512 MiB at the full context.
  constexpr int kMaxScores = 1 << 23;
  ModelMemory& memory = weights.memory();
  const int query_width = config.index_heads * config.index_size;
  const int blocks = std::max(1, memory.limits().context / kSparseRatio);
  const int rows = std::clamp(kMaxScores / blocks, 1, memory.limits().tokens);
  query_ = weights.linear("indexer.attn_q_b", config.query_rank, query_width);
  head_weight_ = weights.linear("indexer.proj", weights.hyperparameters().width, config.index_heads);
  head_weights_ = memory.activations("index weights", config.index_heads);
  choose_ = {
      .heads = config.index_heads,
      .queries = memory.activations("index queries", query_width),
      .head_weights = head_weights_,
      .rope = rope,
      .keys = compressor_.entries(),
      .count = config.chosen_blocks,
      .chosen = reinterpret_cast<int32_t*>(memory.activations("chosen blocks", config.chosen_blocks)),
      .most_entries = blocks,
      .scores = reinterpret_cast<float*>(memory.scratch("index scores", sizeof(float) * rows * blocks)),
      .score_rows = rows};
}

void Indexer::forward(const Pass& pass, const Input& latent) const {
  ChooseEntriesOp choose = choose_;
  choose.batch = pass.batch;

  compressor_.forward(pass);
  project(*pass.ops, {pass.hidden, pass.tokens}, {{&head_weight_, head_weights_}});
  project(*pass.ops, latent, {{&query_, choose.queries}});
  pass.ops->compressed().choose_entries(choose);
}

}  // namespace trivet::deepseek4
