#pragma once

#include "models/layer.h"
#include "models/loading/settings.h"
#include "models/loading/weight_reader.h"
#include "ops/recurrent.h"

namespace trivet {

/// Linear attention by the gated delta rule (Yang et al., 2024). In place of a cache, a sequence has a matrix
/// for each value head, and the last inputs of a short convolution.
class GatedDeltaNet final : public Mixer {
 public:
  struct Style {
    DeltaShape shape;
    int conv_width = 0;
  };

  static Style read_style(Settings& settings);

  GatedDeltaNet(const WeightReader& weights, const Style& style);

  void forward(const Pass& pass, const Batch& batch) const override;

 private:
  /// A linear map, and the buffer that it writes.
  struct Branch {
    Linear linear;
    float* out = nullptr;
  };
  struct Portion;

  void prepare_conv(const WeightReader& weights, const Style& style, const Portion& own);
  void prepare_rule(const WeightReader& weights, const Style& style, const Portion& own);

  RmsNorm norm_;
  Branch channels_;  ///< queries, keys and values
  Branch gate_;
  Branch decay_;
  Branch strength_;
  Linear output_;
  int slots_ = 0;
  /// All of the ops that is the same in every step.
  Conv conv_;
  DeltaRuleOp rule_;
};

}  // namespace trivet
