#pragma once

#include "models/blocks/self_attention.h"
#include "ops/compressed.h"

namespace trivet::qwen4exp {

/// Gated attention to the blocks of positions that an indexer chooses, and to the token's unfinished block.
/// A block's index key is rope(norm(the mean of its tokens' keys)), and its score is the sum over the
/// indexer's heads of relu(rope(norm(query)) . key). In a row split, every device runs the whole indexer.
class SparseAttention {
 public:
  static constexpr bool kMixesTokens = true;

  struct Spec {
    AttentionSpec attention;
    int index_heads = 0;
    int index_size = 0;
    int budget = 0;      ///< the positions in a token's chosen blocks
    int block_size = 0;  ///< 0 in the layers that have a delta net
  };

  static std::vector<Spec> read_specs(const ModelSource& source);

  SparseAttention(const WeightReader& weights, const Spec& spec);

  void forward(const Pass& pass, Destination out) const;

 private:
  void choose_blocks(const Pass& pass) const;

  SelfAttention attention_;
  Linear query_;
  Linear key_;
  RmsNorm query_norm_;
  float* keys_ = nullptr;
  // Complete but for the batch.
  CompressOp pool_;
  ChooseEntriesOp choose_;
};

}  // namespace trivet::qwen4exp
