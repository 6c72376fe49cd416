#include "models/families/deepseek4/indexer.h"

#include "models/blocks/entry_memory.h"

namespace trivet::deepseek4 {

Indexer::Indexer(const WeightReader& weights, const AttentionConfig& config, const Rope& rope)
    : compressor_(weights, "indexer_compressor", config.index_size, kSparseRatio, rope) {
  ModelMemory& memory = weights.memory();
  const int query_width = config.index_heads * config.index_size;
  query_ = weights.linear("indexer.attn_q_b", config.query_rank, query_width);
  head_weight_ = weights.linear("indexer.proj", weights.hyperparameters().width, config.index_heads);
  head_weights_ = memory.activations("index weights", config.index_heads);
  choose_ = with_memory(ChooseEntriesOp{.heads = config.index_heads,
                                        .head_weights = head_weights_,
                                        .rope = rope,
                                        .keys = compressor_.entries(),
                                        .count = config.chosen_blocks},
                        memory);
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
