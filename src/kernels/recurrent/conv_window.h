// What the convolution kernels share. They treat every width as 4, with the oldest taps left out.
#pragma once

#include "kernels/elements.h"
#include "ops/recurrent_runs.h"

namespace trivet::kernels {

/// The three inputs of a channel before some token, oldest first, as `load_bits` gives them.
using History = std::array<uint32_t, 3>;

/// history[3 + token], for a token from -3 to -1. Earlier ones are zero.
TRIVET_DEVICE uint32_t before_start(const History& history, int token) {
  return token == -1 ? history[2] : (token == -2 ? history[1] : (token == -3 ? history[0] : 0));
}

/// The history before a run, from the first width - 1 cells of its slot.
TRIVET_DEVICE History load_history(const Conv& op, const Run& run, int channel) {
  History history{};
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const int cell = i + op.width - 4;
    if (run.resumes && cell >= 0)
      history[i] = load_bits(op.state.data, op.type, run.offset(op.state, channel, cell));
  }
  return history;
}

/// The history after a run. It must be taken before outputs overwrite x.
TRIVET_DEVICE History history_after(const Conv& op, const Run& run, int channel, const History& before) {
  History after{};
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const int token = run.tokens - 3 + i;
    if (token >= 0) after[i] = load_bits(op.x.data, op.type, run.offset(op.x, token, channel));
  }
  if (run.tokens < 3) after[0] = before_start(before, run.tokens - 3);
  if (run.tokens < 2) after[1] = before[2];
  return after;
}

TRIVET_DEVICE void store_history(const Conv& op, const Run& run, int channel, const History& history) {
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const int cell = i + op.width - 4;
    if (has_state(op.state) && cell >= 0)
      store_bits(op.state.data, op.type, run.offset(op.state, channel, cell), history[i]);
  }
}

/// The weights of one channel.
template <Thread T>
struct Filter {
  Floats4 taps{};
  float bias = 0;

  static TRIVET_DEVICE Filter load(const Conv& op, TensorType type, int channel) {
    Words4 bits{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int tap = i + op.width - 4;
      if (tap >= 0)
        bits[i] = load_bits(op.weight, type, channel * op.weight_channel_stride + tap * op.weight_tap_stride);
    }
    const uint32_t bias_bits = op.bias == nullptr ? 0 : load_bits(op.bias, type, channel);
    return {widen<T>(join_quad(bits, type), type), widen<T>(bias_bits, type)};
  }

  /// Taps that are left out are skipped, as zero times an infinite input would spoil the sum.
  TRIVET_DEVICE float operator()(const Conv& op, float oldest, float older, float old, float newest) const {
    float sum = bias;
    if (op.width > 3) sum = T::fma(taps[0], oldest, sum);
    if (op.width > 2) sum = T::fma(taps[1], older, sum);
    sum = T::fma(taps[3], newest, T::fma(taps[2], old, sum));
    return op.silu ? silu<T>(sum) : sum;
  }
};

/// Whether each token's channels can move in quads.
inline bool has_channel_quads(const Conv& op) {
  const auto fits = [&](const auto& rows) {
    return rows.item_stride == 1 && rows_in_fours(rows, op.type, op.runs);
  };
  return op.channels % 4 == 0 && fits(op.x) && fits(op.out);
}

/// Whether each channel's taps are one quad, and the biases of four channels another.
inline bool has_weight_quads(const Conv& op) {
  return op.width == 4 && op.weight_tap_stride == 1 &&
         in_fours(op.weight, op.type, {op.weight_channel_stride}) && in_fours(op.bias, op.type, {});
}

/// Slides the filters of four neighbouring channels along their tokens.
template <Thread T, TensorType kType>
struct QuadWindow {
  std::array<Filter<T>, 4> filters;
  std::array<Floats4, 3> inputs;  ///< oldest first

  TRIVET_DEVICE void load_filters(const Conv& op, int channel, bool weight_quads) {
    if (!weight_quads) {
#pragma unroll
      for (int i = 0; i < 4; ++i) filters[i] = Filter<T>::load(op, kType, channel + i);
      return;
    }
    std::array<Words4, 4> taps;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      taps[i] = load_quad(op.weight, kType, (channel + i) * op.weight_channel_stride);
    const Floats4 biases =
        widen<T>(op.bias == nullptr ? Words4{} : load_quad(op.bias, kType, channel), kType);
#pragma unroll
    for (int i = 0; i < 4; ++i) filters[i] = {widen<T>(taps[i], kType), biases[i]};
  }

  TRIVET_DEVICE void start(const std::array<Words4, 3>& history) {
#pragma unroll
    for (int i = 0; i < 3; ++i) inputs[i] = widen<T>(history[i], kType);
  }

  /// Takes a token's inputs, and gives its outputs.
  TRIVET_DEVICE Words4 step(const Conv& op, const Words4& quad) {
    const Floats4 newest = widen<T>(quad, kType);
    Floats4 out;
#pragma unroll
    for (int i = 0; i < 4; ++i) out[i] = filters[i](op, inputs[0][i], inputs[1][i], inputs[2][i], newest[i]);
    inputs = {inputs[1], inputs[2], newest};
    return narrow<T>(out, kType);
  }
};

}  // namespace trivet::kernels
