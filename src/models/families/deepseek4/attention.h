#pragma once

#include <optional>

#include "models/families/deepseek4/grouped_linear.h"
#include "models/families/deepseek4/indexer.h"

namespace trivet::deepseek4 {

/// Attention over the window, and over the layer's compressed blocks if it has any.
class Attention {
 public:
  static constexpr bool kMixesTokens = true;

  Attention(const WeightReader& weights, const AttentionConfig& config);

  /// Pass::hidden is normalized already. `out` may be the same rows.
  void forward(const Pass& pass, Destination out) const;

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
  CompressedAttentionOp attention_;  ///< complete but for the batch
};

}  // namespace trivet::deepseek4
