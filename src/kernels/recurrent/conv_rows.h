// The convolution where channels are contiguous.
#pragma once

#include <limits>

#include "kernels/recurrent/conv_histories.h"
#include "kernels/recurrent/prefetch.h"

namespace trivet::kernels {

/// A thread has four channels of a batch of tokens at a time, and reads only inputs that it overwrites
/// itself. There are two ways to share out the work:
///
/// - In tiles. A work-group has a wide strip of channels for a part of a sequence, and each thread walks
///   along it. This uses memory best, but SaveHistories must run first.
/// - In whole sequences. A work-group has a narrow strip, and many batches at once. Threads pass their last
///   inputs on through local memory.
///
/// kPaced is for one sequence whose narrow strips each have a core to themselves. They then keep in
/// step, and can prefetch whole rows for each other, which reaches the highest bandwidth.
template <Thread T, TensorType kType, bool kPaced = false>
struct ConvRows {
  static constexpr int kThreads = 256;
  static constexpr int kGroupsPerUnit = kPaced ? 1 : 2;
  static constexpr bool kOverlapsPrevious = true;
  static constexpr int kBatch = T::kLoadRegisters >= 32 ? (kPaced ? 16 : 32) / value_bytes(kType) : 4;
  /// The threads across a narrow strip, which is at least a cache line of each token.
  static constexpr int kNarrow = 16;
  static constexpr int kPacedTokens = 1024;
  static constexpr int kWholeSequence = std::numeric_limits<int>::max();

  using Batch = std::array<Words4, kBatch>;

  ConvOp op;
  TimeTiles tiles;
  bool weight_quads = false;

  static void launch(Queue& queue, const ConvOp& conv) {
    const int strips = ceil_div(conv.channels, 4 * kNarrow);
    if constexpr (T::kLoadRegisters >= 64) {
      // With fewer strips, the arithmetic is too slow for the smaller batches.
      const bool fills = strips <= queue.resident_groups && strips >= queue.resident_groups * 15 / 16;
      if (queue.prefetches && fills && conv.runs.sequences == 1 && conv.runs.tokens >= kPacedTokens)
        return ConvRows<T, kType, true>::launch_whole(queue, conv);
    }
    // Whole sequences save a launch, which matters while the op is short. They must be long enough to fill a
    // work-group, and wide enough to fill the device.
    const bool whole = conv.runs.tokens <= 8192 && conv.runs.tokens / conv.runs.sequences >= 128 &&
                       strips >= queue.resident_groups * 2 / 3;
    if (whole) return launch_whole(queue, conv);
    // Use the fewest tiles that occupy the device.
    const int count = std::max(1, queue.resident_groups / ceil_div(conv.channels, 4 * kThreads));
    launch_tiles(queue, conv,
                 {round_up(std::max(ceil_div(conv.runs.tokens, count), kConvTileTokens), kBatch)});
  }

  static void launch_whole(Queue& queue, const ConvOp& conv) {
    const size_t local = kPaced ? exclusive_local_bytes(queue) : local_at(3, 0) * value_bytes(kType);
    T::launch(queue, ConvRows{conv, {kWholeSequence}, has_weight_quads(conv)},
              {conv.runs.sequences * ceil_div(conv.channels, 4 * kNarrow)}, local);
  }

  static void launch_tiles(Queue& queue, const ConvOp& conv, TimeTiles tiles) {
    const int count = tiles.count(conv.runs);
    T::launch(queue, SaveHistories<T>{conv, tiles},
              {count * ceil_div(conv.channels, SaveHistories<T>::kThreads)}, 0);
    T::launch(queue, ConvRows{conv, tiles, has_weight_quads(conv)},
              {count * ceil_div(conv.channels, 4 * kThreads)}, 0);
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const bool whole = kPaced || tiles.size == kWholeSequence;
    const int across = whole ? kNarrow : kThreads;
    const int strips = ceil_div(op.channels, 4 * across);
    const int index = t.group().x / strips;
    const int first_channel = t.group().x % strips * 4 * across;
    const int channel = first_channel + 4 * (t.id() % across);
    const int step = kThreads / across * kBatch;
    const int first = t.id() / across * kBatch;
    // Tiles wait later: SaveHistories has already waited, and writes only the state and the scratch memory.
    if (whole) {
      if (t.id() == 0) prefetch(index, first_channel);
      prefetch_rows(t, strips, 0, 2 * step);
      t.wait_for_previous();
      prefetch_rows(t, strips, 2 * step, step);
    }
    const TimeTile tile = tiles.find(op, index);
    if (tile.tokens <= 0) return t.wait_for_previous();

    const int safe_channel = channel < op.channels ? channel : 0;
    int rest = channel < op.channels ? tile.tokens - first : 0;
    int64_t from = tile.run.offset(op.x, tile.first + first, channel);
    int64_t to = tile.run.offset(op.out, tile.first + first, channel);
    Batch next = load_batch(from, rest);
    if (whole) exchange_state(t, tile.run, first_channel);
    QuadWindow<T, kType> window;
    window.load_filters(op, safe_channel, weight_quads);
    if (!whole) {
      t.wait_for_previous();
      window.start(saved_history(index, safe_channel));
    }

    for (int done = 0; done < tile.tokens; done += step, rest -= step, to += step * op.out.token_stride) {
      prefetch_rows(t, strips, done + 3 * step, step);
      const Batch batch = next;
      from += step * op.x.token_stride;
      next = load_batch(from, rest - step);
      if (whole) window.start(pass_on(t, batch));
      if (rest > 0) convolve(window, batch, to, rest);
    }
  }

  TRIVET_DEVICE void prefetch(int sequence, int first_channel) const {
    if (first_channel == 0) prefetch_run<T>(op.runs, sequence);
    prefetch_filters<T>(op, first_channel, 4 * kNarrow);
  }

  /// With kPaced, the strips take turns to prefetch whole rows.
  TRIVET_DEVICE void prefetch_rows(const T& t, int strips, int first, int count) const {
    const int row = t.id() * strips + t.group().x;
    if (!kPaced || row >= std::min(count, op.runs.tokens - first)) return;
    prefetch_values<T>(op.x.data, kType, (first + row) * op.x.token_stride, op.channels);
  }

  TRIVET_DEVICE Batch load_batch(int64_t from, int count) const {
    Batch batch{};
#pragma unroll
    for (int i = 0; i < kBatch; ++i, from += op.x.token_stride) {
      if (i < count) batch[i] = load_quad(op.x.data, kType, from);
    }
    return batch;
  }

  TRIVET_DEVICE void convolve(QuadWindow<T, kType>& window, const Batch& batch, int64_t to, int count) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i, to += op.out.token_stride) {
      const Words4 out = window.step(op, batch[i]);
      if (i < count) store_quad(op.out.data, kType, to, out);
    }
  }

  TRIVET_DEVICE std::array<Words4, 3> saved_history(int tile, int channel) const {
    std::array<Words4, 3> history;
#pragma unroll
    for (int row = 0; row < 3; ++row)
      history[row] = load_quad(op.scratch, kType, saved_history_at(op, tile, row, channel));
    return history;
  }

  /// Local memory has three rows of quads. Place i of a row is for thread i, and comes from thread i -
  /// kNarrow.
  static constexpr int local_at(int row, int place) { return 4 * (row * (kThreads + kNarrow) + place); }

  /// Stores the new state, and leaves the old history in the first places of local memory.
  TRIVET_DEVICE void exchange_state(const T& t, const Run& run, int first_channel) const {
    const int channel = first_channel + t.id();
    if (t.id() >= 4 * kNarrow || channel >= op.channels) return;
    const History history = load_history(op, run, channel);
    store_history(op, run, channel, history_after(op, run, channel, history));
#pragma unroll
    for (int row = 0; row < 3; ++row) store_bits(t.local(), kType, local_at(row, 0) + t.id(), history[row]);
  }

  /// Gives the three inputs before the batch. The last threads pass theirs to the first ones of the next
  /// step.
  TRIVET_DEVICE std::array<Words4, 3> pass_on(const T& t, const Batch& batch) const {
    const auto pass_to = [&](int place) {
#pragma unroll
      for (int row = 0; row < 3; ++row)
        store_quad(t.local(), kType, local_at(row, place), batch[kBatch - 3 + row]);
    };
    pass_to(t.id() + kNarrow);
    t.barrier();
    std::array<Words4, 3> history;
#pragma unroll
    for (int row = 0; row < 3; ++row) history[row] = load_quad(t.local(), kType, local_at(row, t.id()));
    t.barrier();
    if (t.id() + kNarrow >= kThreads) pass_to(t.id() + kNarrow - kThreads);
    return history;
  }
};

}  // namespace trivet::kernels
