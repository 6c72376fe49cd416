#pragma once

#include <optional>
#include <string_view>

#include "models/block.h"
#include "models/blocks/offloaded_feed_forward.h"
#include "models/weights/weight_reader.h"

namespace trivet {

/// The feed-forward network: down(activation(gate x) * up x), where x is the normalized input. Without a gate
/// it is down(activation(up x)).
class FeedForward {
 public:
  static constexpr bool kMixesTokens = false;

  struct Spec {
    int inner_width = 0;
    std::string_view norm = "ffn_norm";  ///< empty for none
    Activation activation;
    bool is_gated = true;
  };

  FeedForward(const WeightReader& weights, const Spec& spec);

  void forward(const Pass& pass, Destination out) const;
  bool needs_host() const { return offloaded_.has_value(); }

 private:
  /// With this, the other members are unused.
  std::optional<OffloadedFeedForward> offloaded_;
  Activation activation_;
  RmsNorm norm_;
  GatedLinear gate_and_up_;
  Linear ungated_up_;
  Linear down_;
  int own_width_ = 0;
  float* inner_ = nullptr;
};

}  // namespace trivet
