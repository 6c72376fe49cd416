#pragma once

#include <vector>

#include "models/block.h"
#include "models/blocks/causal_conv.h"
#include "models/weights/weight_reader.h"

namespace trivet::lfm2 {

/// out(C * conv(B * x)), where B, C and x are projections of the normalized input. A row split divides it by
/// channels.
class ShortConv {
 public:
  static constexpr bool kMixesTokens = true;

  ShortConv(const WeightReader& weights, int conv_width);

  void forward(const Pass& pass, Destination out) const;

 private:
  /// x *= factors
  void multiply(const Pass& pass, const float* factors) const;

  int channels_ = 0;
  RmsNorm norm_;
  std::vector<Linear> inputs_;
  float* b_ = nullptr;
  float* c_ = nullptr;
  float* x_ = nullptr;
  CausalConv conv_;
  std::byte* scratch_ = nullptr;
  Linear output_;
};

}  // namespace trivet::lfm2
