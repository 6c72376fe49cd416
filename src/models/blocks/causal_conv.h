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
  /// It works in place on `rows`, which has this device's channels for each token. Its commit writes the
  /// accepted tokens' outputs there again.
  CausalConv(const WeightReader& weights, const Spec& spec, float* rows);

  /// A convolution that moves each of `rows` to the next token. A sequence's first token gets zeros.
  static CausalConv delay(ModelMemory& memory, int channels, float* rows);

  size_t scratch_bytes(const StepLimits& limits) const {
    return conv_scratch_bytes(TensorType::F32, limits.tokens, limits.sequences, conv_.channels);
  }
  void forward(const Pass& pass, void* scratch) const;
  /// Gives a row for each of the pass's sequences: the oldest input in its state. It needs a plan with
  /// tentative passes, and a pass without padding.
  void read_oldest_inputs(const Pass& pass, float* out) const;

 private:
  /// Adds the rows and the state to `conv_`.
  void prepare(ModelMemory& memory, float* rows);
  void copy_state(const Pass& pass) const;
  void forward_tentatively(const Pass& pass) const;

  int slots_ = 0;
  /// For a tentative pass: its inputs, kept for the commit, and a copy of its sequences' state.
  float* kept_inputs_ = nullptr;
  float* state_copy_ = nullptr;
  /// Complete but for the step's runs.
  Conv conv_;
};

inline int64_t slot_floats(const State& state) {
  return static_cast<int64_t>(state.slot_bytes / sizeof(float));
}

}  // namespace trivet
