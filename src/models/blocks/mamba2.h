#pragma once

#include <vector>

#include "models/block.h"
#include "models/blocks/causal_conv.h"
#include "models/blocks/state_scan.h"
#include "models/settings/settings.h"
#include "models/weights/weight_reader.h"
#include "ops/recurrent.h"

namespace trivet {

/// The state-space layer of Dao and Gu (2024). A head's state S has a row for each of its channels:
///
///     z, xBC, dt = in(u)
///     x, B, C    = silu(conv(xBC))          neighbouring heads make a group, which shares B and C
///     delta      = softplus(dt + bias)
///     S          = exp(delta A) S + delta x B^T
///     result     = out(norm((S C + D x) silu(z)))      the norm is over each group
class Mamba2 {
 public:
  static constexpr bool kMixesTokens = true;

  struct Spec {
    int groups = 0;
    int heads_per_group = 0;
    int head_size = 0;
    int state_size = 0;
    int conv_width = 0;

    int heads() const { return groups * heads_per_group; }
    int group_size() const { return heads_per_group * head_size; }
    int inner_width() const { return groups * group_size(); }
    /// Of x, B and C together.
    int conv_channels() const { return inner_width() + 2 * groups * state_size; }
  };

  static Spec read_spec(Settings& settings);

  Mamba2(const WeightReader& weights, const Spec& spec);

  void forward(const Pass& pass, Destination out) const;

 private:
  void prepare_ops(const WeightReader& weights, const Spec& whole, Range groups);

  RmsNorm norm_;
  /// For z, xBC and dt. Empty on a device that a row split leaves no group.
  std::vector<Linear> inputs_;
  float* gates_ = nullptr;
  float* channels_ = nullptr;
  float* steps_ = nullptr;
  CausalConv conv_;
  Linear output_;
  StateScan scan_;
  /// Complete but for the step's tokens.
  MambaNormOp gated_norm_;
};

}  // namespace trivet
