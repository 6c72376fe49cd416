#include <cmath>
#include <vector>

#include "ops/reference/functions.h"
#include "ops/reference/recurrent.h"
#include "ops/reference/rounding.h"
#include "ops/reference/sequence_view.h"
#include "ops/value_types.h"

namespace trivet::reference {
namespace {

/// One channel of one sequence.
struct ConvChannel {
  const Conv& op;
  SequenceView sequence;
  int channel;

  int64_t cell_at(int cell) const {
    return sequence.slot() * op.state.slot_stride + channel * op.state.channel_stride +
           cell * op.state.cell_stride;
  }

  double cell(int index) const { return value_at(op.state.data, op.type, cell_at(index)); }

  /// Appends the sequence's inputs to the earlier ones in `u`, and sets the outputs.
  void convolve(std::vector<double>& u, std::span<Estimate> out) const {
    for (int token = 0; token < sequence.tokens(); ++token) {
      u.push_back(value_at(op.x.data, op.type, sequence.at(op.x, token, channel)));
      double sum = op.bias != nullptr ? value_at(op.bias, op.type, channel) : 0;
      double magnitude = std::abs(sum);
      for (int tap = 0; tap < op.width; ++tap) {
        const int64_t weight = channel * op.weight_channel_stride + tap * op.weight_tap_stride;
        const double term = value_at(op.weight, op.type, weight) * u[u.size() - op.width + tap];
        sum += term;
        magnitude += std::abs(term);
      }
      const double value = op.silu ? silu(sum) : sum;
      out[sequence.at(op.out, token, channel)] = stored_as(op.type, {value, f32_variance(magnitude)});
    }
  }

  void keep_last(int cells, const std::vector<double>& u, std::span<Estimate> state) const {
    for (int i = 0; i < cells; ++i) state[cell_at(i)] = {u[u.size() - cells + i], 0};
  }
};

template <class Work>
void for_each_channel(const Conv& op, const Work& work) {
  for (int i = 0; i < op.runs.sequences; ++i) {
    const SequenceView sequence{op.runs, i};
    if (sequence.is_padding(op.state.data != nullptr) || sequence.tokens() == 0) continue;
    for (int channel = 0; channel < op.channels; ++channel) work(ConvChannel{op, sequence, channel});
  }
}

}  // namespace

void conv(const ConvOp& op, std::span<Estimate> out, std::span<Estimate> state) {
  const bool stateful = op.state.data != nullptr;
  for_each_channel(op, [&](const ConvChannel& channel) {
    std::vector<double> u(op.width - 1);
    if (stateful && channel.sequence.resumes()) {
      for (int i = 0; i < op.width - 1; ++i) u[i] = channel.cell(i);
    }
    channel.convolve(u, out);
    if (stateful) channel.keep_last(op.width - 1, u, state);
  });
}

void conv_update(const ConvUpdateOp& op, std::span<Estimate> out, std::span<Estimate> state) {
  for_each_channel(op, [&](const ConvChannel& channel) {
    const int64_t length = op.lengths != nullptr ? op.lengths[channel.sequence.index] : 0;
    const auto cell_of = [&](int token) { return static_cast<int>((length + token) % op.cells); };
    std::vector<double> u(op.cells);
    for (int i = 0; i < op.cells; ++i) u[i] = channel.cell(cell_of(i));
    channel.convolve(u, out);
    if (op.lengths == nullptr) return channel.keep_last(op.cells, u, state);
    for (int token = 0; token < channel.sequence.tokens(); ++token)
      state[channel.cell_at(cell_of(token))] = {u[op.cells + token], 0};
  });
}

std::vector<Estimate> dilated_conv(const DilatedConvOp& op) {
  std::vector<Estimate> out;
  for (ptrdiff_t token = 0; token < op.batch.tokens; ++token) {
    for (ptrdiff_t channel = 0; channel < op.channels; ++channel) {
      Estimate sum;
      for (ptrdiff_t back = 0; back < op.width && back * op.dilation <= token; ++back) {
        const double term = double{op.weight[(channel + 1) * op.width - 1 - back]} *
                            op.x[(token - back * op.dilation) * op.channels + channel];
        sum = sum.plus({term, f32_variance(term)});
      }
      const double earlier = op.out[out.size()];
      out.push_back(activate({Activation::Function::Silu}, sum).plus({earlier, f32_variance(earlier)}));
    }
  }
  return out;
}

}  // namespace trivet::reference
