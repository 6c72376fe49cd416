#pragma once

#include <string_view>
#include <vector>

#include "models/block.h"
#include "models/weights/weight_reader.h"
#include "ops/recurrent.h"

namespace trivet {

/// A short convolution over time, for each channel alone. A sequence's state holds its last inputs.
class CausalConv {
 public:
  struct Spec {
    std::string_view name;  ///< of the taps, and of the bias if there is one
    int width = 0;
    int channels = 0;
    std::vector<Range> own_channels;  ///< those of this device, or none for all
    bool silu = true;
  };

  CausalConv() = default;
  /// It works in place on `rows`, which has this device's channels for each token.
  CausalConv(const WeightReader& weights, const Spec& spec, float* rows);

  size_t scratch_bytes(const StepLimits& limits) const {
    return conv_scratch_bytes(TensorType::F32, limits.tokens, limits.sequences, conv_.channels);
  }
  void forward(const Pass& pass, void* scratch) const;

 private:
  int slots_ = 0;
  /// Complete but for the step's runs.
  Conv conv_;
};

inline int64_t slot_floats(const State& state) {
  return static_cast<int64_t>(state.slot_bytes / sizeof(float));
}

}  // namespace trivet
