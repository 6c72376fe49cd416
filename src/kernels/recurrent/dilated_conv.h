#pragma once

#include "kernels/numbers.h"
#include "ops/recurrent.h"

namespace trivet::kernels {

/// The grid is (pieces of a row, sequences). A thread takes one channel through its whole run, so that it
/// alone reads and writes that channel's state.
template <Thread T>
struct DilatedConv {
  static constexpr int kThreads = 64;

  DilatedConvOp op;

  static void launch(Queue& queue, const DilatedConvOp& conv) {
    T::launch(queue, DilatedConv{conv}, {ceil_div(conv.channels, kThreads), conv.batch.sequences}, 0);
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int channel = t.group().x * kThreads + t.id();
    const int sequence = t.group().y;
    if (channel >= op.channels || op.batch.slots[sequence] < 0) return;
    const int first = op.batch.run_starts[sequence];
    const int tokens = op.batch.run_starts[sequence + 1] - first;
    const float* taps = row_at(op.weight, channel, op.width);

    for (int token = 0; token < tokens; ++token) {
      float sum = 0;
#pragma unroll
      for (int tap = 0; tap < Conv::kMaxWidth; ++tap) {
        if (tap < op.width)
          sum = T::fma(taps[tap], op.input(sequence, token + tap * op.dilation)[channel], sum);
      }
      row_at(op.out, first + token, op.channels)[channel] += silu<T>(sum);
    }
    for (int cell = 0; cell < op.cells(); ++cell)
      op.cell(sequence, cell)[channel] = op.input(sequence, tokens + cell)[channel];
  }
};

}  // namespace trivet::kernels
