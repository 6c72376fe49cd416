#pragma once

#include <optional>

#include "models/families/deepseek4/grouped_linear.h"
#include "models/families/deepseek4/indexer.h"

namespace trivet::deepseek {

/// Attention over the window, and over the layer's compressed blocks if it has any.
class Attention {
 public:
  Attention(const WeightReader& weights, const AttentionConfig& config);

  /// Replaces the input in Pass::residual by the output.
  void forward(const Pass& pass, const RaggedBatch& batch) const;

 private:
  Linear query_down_;
  RmsNorm latent_norm_;
  Linear query_up_;
  Linear key_value_;
  std::optional<Compressor> compressor_;
  std::optional<Indexer> indexer_;
  GroupedLinear output_down_;
  Linear output_up_;
  float* latents_;
  float* queries_;
  float* key_values_;
  float* group_outputs_;
  CompressedAttentionOp attention_;  ///< all but the batch
};

}  // namespace trivet::deepseek
