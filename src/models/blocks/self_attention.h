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

  void forward(const Pass& pass, Destination out, const SparseBlocks& sparse = {}) const;

 private:
  void read_projections(const WeightReader& weights, const AttentionSpec& spec, const HeadShard& own);
  void project_inputs(const Pass& pass) const;
  void rotate_on_grid(const Pass& pass, AttentionOp& attention) const;

  bool has_window_cache_;
  AttentionSpec::Mask mask_;
  RmsNorm norm_;
  /// For queries, and as far as the layer has them, for keys and values.
  std::vector<Linear> inputs_;
  Linear gate_;
  Linear output_;
  float* keys_ = nullptr;
  float* values_ = nullptr;
  float* gates_ = nullptr;  ///< null without a gate matrix
  /// Complete but for the batch.
  AttentionOp attention_;
  /// RopeTable::axes, or null.
  const int32_t* rope_axes_ = nullptr;
};

/// An RMS norm of heads without a weight, for ops in which a null weight would turn the norm off.
RmsNorm unweighted_norm(const WeightReader& weights);

}  // namespace trivet
