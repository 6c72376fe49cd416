#pragma once

#include "models/families/deepseek4/compressor.h"
#include "models/families/deepseek4/config.h"

namespace trivet::deepseek4 {

/// Chooses the blocks that each token attends to, by small keys from a compressor of its own.
class Indexer {
 public:
  Indexer(const WeightReader& weights, const AttentionConfig& config, const Rope& rope);

  const int32_t* chosen() const { return choose_.chosen; }
  /// `latent` is the low-rank input of the attention's queries, which the indexer's own queries share.
  void forward(const Pass& pass, const Input& latent) const;

 private:
  Compressor compressor_;
  Linear query_;
  Linear head_weight_;
  float* head_weights_;
  ChooseEntriesOp choose_;  ///< complete but for the batch
};

}  // namespace trivet::deepseek4
