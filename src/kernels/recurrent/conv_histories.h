// When the convolution works in place, the inputs just before a tile of tokens are overwritten by the tile
// before it. So a first kernel saves every tile's history, in scratch memory of the shape
// [tiles][3][channels].
#pragma once

#include "kernels/recurrent/conv_window.h"
#include "kernels/recurrent/prefetch.h"
#include "kernels/recurrent/tiles.h"

namespace trivet::kernels {

constexpr int64_t saved_history_at(const ConvOp& op, int tile, int row, int channel) {
  return (int64_t{tile} * 3 + row) * op.channels + channel;
}

/// A thread for each tile and channel. The thread of a sequence's first tile also reads and updates the
/// state.
template <Thread T>
struct SaveHistories {
  static constexpr int kThreads = 256;
  static constexpr bool kOverlapsPrevious = true;

  ConvOp op;
  TimeTiles tiles;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int groups = ceil_div(op.channels, kThreads);
    const int index = t.group().x / groups;
    const int channel = t.group().x % groups * kThreads + t.id();
    if (t.group().x == 0 && t.id() == 0) prefetch_run<T>(op.runs, 0);
    t.wait_for_previous();
    const TimeTile tile = tiles.find(op, index);
    if (tile.tokens <= 0 || channel >= op.channels) return;

    History history;
    if (tile.first == 0) {
      history = load_history(op, tile.run, channel);
      store_history(op, tile.run, channel, history_after(op, tile.run, channel, history));
    } else {
#pragma unroll
      for (int i = 0; i < 3; ++i)
        history[i] = load_bits(op.x.data, op.type, tile.run.offset(op.x, tile.first - 3 + i, channel));
    }
#pragma unroll
    for (int i = 0; i < 3; ++i)
      store_bits(op.scratch, op.type, saved_history_at(op, index, i, channel), history[i]);
  }
};

}  // namespace trivet::kernels
