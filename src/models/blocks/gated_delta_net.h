#pragma once

#include "models/block.h"
#include "models/blocks/causal_conv.h"
#include "models/blocks/state_scan.h"
#include "models/settings/settings.h"
#include "models/weights/weight_reader.h"
#include "ops/recurrent.h"

namespace trivet {

/// Linear attention by the gated delta rule (Yang et al., 2024). In place of a cache, a sequence has a matrix
/// for each value head, and the last inputs of a short convolution.
class GatedDeltaNet {
 public:
  static constexpr bool kMixesTokens = true;

  struct Spec {
    DeltaShape shape;
    int conv_width = 0;
    bool norms_input = true;  ///< by `attn_norm`
    /// Of `attn_gate`, which multiplies the heads after their norm.
    Activation::Function output_gate = Activation::Function::Silu;
  };

  static Spec read_spec(Settings& settings);

  GatedDeltaNet(const WeightReader& weights, const Spec& spec);

  void forward(const Pass& pass, Destination out) const;

 private:
  /// A linear map, and the buffer that it writes.
  struct Branch {
    Linear linear;
    float* out = nullptr;
  };
  struct HeadGroup;

  void prepare_rule(const WeightReader& weights, const Spec& spec, const HeadGroup& own);
  void apply_unfused_gate(Ops& ops, int tokens) const;

  RmsNorm norm_;
  Activation::Function output_gate_;
  RmsNorm unfused_norm_;
  Branch channels_;  ///< queries, keys and values
  Branch gate_;
  Branch alpha_;
  Branch beta_;
  Linear output_;
  CausalConv conv_;
  StateScan scan_;
};

}  // namespace trivet
