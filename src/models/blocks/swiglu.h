#pragma once

#include "models/layer.h"
#include "models/loading/weight_reader.h"

namespace trivet {

/// The gated feed-forward network: down(silu(gate x) * up x).
class SwiGlu final : public FeedForward {
 public:
  SwiGlu(const WeightReader& weights, int hidden_width, std::string_view norm = "ffn_norm");

  void forward(const Pass& pass) const override;

 private:
  RmsNorm norm_;
  GatedLinear gate_and_up_;
  Linear down_;
  float* hidden_ = nullptr;
};

}  // namespace trivet
