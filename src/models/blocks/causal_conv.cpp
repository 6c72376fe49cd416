#include "models/blocks/causal_conv.h"

#include <string>

namespace trivet {

CausalConv::CausalConv(const WeightReader& weights, const Spec& spec, float* rows)
    : slots_(weights.memory().limits().slots) {
  const TensorPart taps{&weights.tensor(std::string(spec.name) + ".weight", {spec.width, spec.channels}),
                        {.rows = spec.own_channels}};
  const int channels = taps.rows();
  const State state = weights.memory().state(sizeof(float) * channels * (spec.width - 1));
  conv_ = {
      .channels = channels,
      .width = spec.width,
      .x = {rows, channels},
      .out = {rows, channels},
      .weight = weights.memory().floats(taps),
      .weight_channel_stride = spec.width,
      .bias = weights.bias(spec.name, spec.channels, spec.own_channels),
      .silu = spec.silu,
      .state = {.data = state.slots,
                .slot_stride = slot_floats(state),
                .channel_stride = 1,
                .cell_stride = channels},
  };
}

void CausalConv::forward(const Pass& pass, void* scratch) const {
  Conv conv = conv_;
  conv.runs = runs_of(pass.batch, slots_);
  if (pass.batch.longest_run == 1) {
    pass.ops->recurrent().conv_update({conv, /*cells=*/conv.width - 1});
  } else {
    pass.ops->recurrent().conv({conv, scratch});
  }
}

}  // namespace trivet
