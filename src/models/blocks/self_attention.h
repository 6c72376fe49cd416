#pragma once

#include <vector>

#include "models/block.h"
#include "models/blocks/attention_spec.h"
#include "models/weights/weight_reader.h"

namespace trivet {

/// Grouped-query attention with RoPE, from the input norm to the output projection.
class SelfAttention {
 public:
  static constexpr bool kMixesTokens = true;

  /// The spec's RoPE table must last until the weights are loaded.
  SelfAttention(const WeightReader& weights, const AttentionSpec& spec);

  void forward(const Pass& pass, Destination out) const;

 private:
  void read_projections(const WeightReader& weights, const AttentionSpec& spec, const HeadShard& own);

  bool has_window_cache_;
  AttentionSpec::Mask mask_;
  RmsNorm norm_;
  /// For queries, and if the layer fills its cache, for keys and values.
  std::vector<Linear> inputs_;
  Linear output_;
  float* keys_ = nullptr;
  float* values_ = nullptr;
  /// Complete but for the batch.
  AttentionOp attention_;
};

}  // namespace trivet
