#pragma once

#include "models/families/deepseek4/compressor.h"
#include "models/families/deepseek4/config.h"

namespace trivet::deepseek {

/// Chooses the blocks that each token attends to, by small keys from a compressor of its own.
class Indexer {
 public:
  Indexer(const WeightReader& weights, const AttentionConfig& config, const Rope& rope);

  const int32_t* chosen() const { return choose_.chosen; }
  /// `latent` is what the attention's queries are made from too.
  void forward(const Pass& pass, const RaggedBatch& batch, const Input& latent) const;

 private:
  Compressor compressor_;
  Linear query_;
  Linear head_weight_;
  float* head_weights_;
  ChooseEntriesOp choose_;  ///< all but the batch
};

}  // namespace trivet::deepseek
