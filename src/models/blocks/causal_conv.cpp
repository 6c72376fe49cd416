#include "models/blocks/causal_conv.h"

#include <array>
#include <string>

namespace trivet {

CausalConv::CausalConv(const WeightReader& weights, const Spec& spec, float* rows) {
  const TensorPart taps{&weights.tensor(std::string(spec.name) + ".weight", {spec.width, spec.channels}),
                        {.rows = spec.own_channels}};
  conv_ = {.channels = taps.rows(),
           .width = spec.width,
           .weight = weights.memory().floats(taps),
           .weight_channel_stride = spec.width,
           .bias = weights.bias(spec.name, spec.channels, spec.own_channels),
           .silu = spec.silu};
  prepare(weights.memory(), rows);
}

CausalConv CausalConv::delay(ModelMemory& memory, int channels, float* rows) {
  static constexpr std::array kTaps{1.0F, 0.0F};
  CausalConv delay;
  delay.conv_ = {.channels = channels, .width = 2, .weight = memory.constants(kTaps)};
  delay.prepare(memory, rows);
  return delay;
}

void CausalConv::prepare(ModelMemory& memory, float* rows) {
  const StepLimits limits = memory.limits();
  const int channels = conv_.channels;
  const State state = memory.state(sizeof(float) * channels * (conv_.width - 1));
  slots_ = limits.slots;
  conv_.x = {rows, channels};
  conv_.out = {rows, channels};
  conv_.state = {
      .data = state.slots, .slot_stride = slot_floats(state), .channel_stride = 1, .cell_stride = channels};

  if (limits.tentative_tokens > 0) {
    kept_inputs_ = memory.tentative_rows(channels);
    state_copy_ =
        reinterpret_cast<float*>(memory.scratch("convolution state", limits.sequences * state.slot_bytes));
  }
  ConvUpdateOp update{conv_, /*cells=*/conv_.width - 1};
  update.x.data = kept_inputs_;
  memory.on_commit([update, slots = slots_](Ops& ops, const RaggedBatch& batch) {
    ConvUpdateOp op = update;
    op.runs = runs_of(batch, slots);
    ops.recurrent().conv_update(op);
  });
}

void CausalConv::forward(const Pass& pass, void* scratch) const {
  if (pass.is_tentative) return forward_tentatively(pass);
  Conv conv = conv_;
  conv.runs = runs_of(pass.batch, slots_);
  if (pass.batch.longest_run == 1 || pass.batch.is_exact) {
    pass.ops->recurrent().conv_update({conv, /*cells=*/conv.width - 1});
  } else {
    pass.ops->recurrent().conv({conv, scratch});
  }
}

void CausalConv::copy_state(const Pass& pass) const {
  pass.ops->gather({.in = static_cast<const float*>(conv_.state.data),
                    .indices = pass.batch.slots,
                    .rows = pass.batch.sequences,
                    .columns = static_cast<int>(conv_.state.slot_stride),
                    .out = state_copy_});
}

void CausalConv::read_oldest_inputs(const Pass& pass, float* out) const {
  copy_state(pass);
  pass.ops->pointwise({.x = state_copy_,
                       .rows = pass.batch.sequences,
                       .columns = conv_.channels,
                       .out = out,
                       .x_stride = static_cast<int>(conv_.state.slot_stride)});
}

void CausalConv::forward_tentatively(const Pass& pass) const {
  pass.ops->pointwise({.x = static_cast<const float*>(conv_.x.data),
                       .rows = pass.tokens,
                       .columns = conv_.channels,
                       .out = kept_inputs_});
  copy_state(pass);
  ConvUpdateOp update{conv_, /*cells=*/conv_.width - 1};
  update.runs = runs_of(pass.batch, pass.batch.sequences);
  update.runs.slots = nullptr;
  update.state.data = state_copy_;
  pass.ops->recurrent().conv_update(update);
}

}  // namespace trivet
