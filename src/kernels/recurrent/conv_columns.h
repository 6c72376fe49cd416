// The convolution for any strides, which is fast where tokens are contiguous.
#pragma once

#include "kernels/recurrent/conv_window.h"

namespace trivet::kernels {

/// A lane group spreads over the tokens of one channel, four tokens to a thread. It goes from the sequence's
/// end to its start, so that in place it overwrites only inputs that it no longer needs.
template <Thread T, TensorType kType>
struct ConvColumns {
  static constexpr int kThreads = 128;
  static constexpr int kGroupsPerUnit = 8;
  static constexpr int kLaneGroup = 32;
  static constexpr int kChannels = kThreads / kLaneGroup;
  static constexpr int kBatch = (T::kLoadRegisters >= 32 ? 8 : 4) / value_bytes(kType);
  static constexpr int kApart = 4 * kLaneGroup;  ///< the tokens from one of a thread's quads to the next
  static constexpr int kStepTokens = kApart * kBatch;

  using Batch = std::array<Words4, kBatch>;

  /// One channel of one sequence.
  struct Column {
    int64_t from = 0;
    int64_t to = 0;
    int tokens = 0;
    bool has_quads = false;
    int shift = 0;  ///< how far the first token lies past an aligned address
    History history;

    TRIVET_DEVICE bool is_quad(int first) const { return has_quads && first >= 0 && first + 4 <= tokens; }
    TRIVET_DEVICE bool is_edge(int first) const { return first < tokens && !is_quad(first); }
    TRIVET_DEVICE bool are_quads(int first) const {
      return is_quad(first) && is_quad(first + kStepTokens - kApart);
    }
  };

  ConvOp op;

  static void launch(Queue& queue, const ConvOp& conv) {
    T::launch(queue, ConvColumns{conv}, {conv.runs.sequences * ceil_div(conv.channels, kChannels)}, 0);
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int groups = ceil_div(op.channels, kChannels);
    const Run run = run_of(op, t.group().x / groups);
    if (run.padding || run.tokens == 0) return;
    const int wanted = t.group().x % groups * kChannels + t.id() / kLaneGroup;
    const bool active = wanted < op.channels;
    const int channel = active ? wanted : t.group().x % groups * kChannels;

    const Column column = column_of(run, channel);
    const History after = history_after(op, run, channel, column.history);
    const Filter<T> filter = Filter<T>::load(op, kType, channel);
    for (int step = (run.tokens + most_shift(run) - 1) / kStepTokens; step >= 0; --step) {
      const int first = step * kStepTokens + 4 * (t.id() % kLaneGroup) - column.shift;
      const Batch earlier = load(column, first - 4);
      const Batch own = load(column, first);
      t.barrier();
      Batch out;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) out[i] = convolve(filter, earlier[i], own[i]);
      if (active) store(column, first, out);
    }
    if (active && t.id() % kLaneGroup == 0) store_history(op, run, channel, after);
  }

  static TRIVET_DEVICE int shift_of(const void* data, int64_t offset) {
    return static_cast<int>((reinterpret_cast<uintptr_t>(data) / value_bytes(kType) + offset) % 4);
  }

  /// The largest shift of any channel, since all lane groups must take equally many steps.
  TRIVET_DEVICE int most_shift(const Run& run) const {
    return op.x.item_stride % 4 == 0 ? shift_of(op.x.data, run.offset(op.x, 0, 0)) : 3;
  }

  TRIVET_DEVICE Column column_of(const Run& run, int channel) const {
    const int64_t from = run.offset(op.x, 0, channel);
    const int64_t to = run.offset(op.out, 0, channel);
    const int shift = shift_of(op.x.data, from);
    const bool has_quads =
        op.x.token_stride == 1 && op.out.token_stride == 1 && shift == shift_of(op.out.data, to);
    return {from, to, run.tokens, has_quads, shift, load_history(op, run, channel)};
  }

  /// Whole quads come first, so that none of their loads waits behind those of an edge.
  TRIVET_DEVICE Batch load(const Column& column, int first) const {
    Batch batch{};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (column.is_quad(first + i * kApart))
        batch[i] = load_quad(op.x.data, kType, column.from + first + i * kApart);
    }
    if (column.are_quads(first)) return batch;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (column.is_edge(first + i * kApart)) batch[i] = load_edge(column, first + i * kApart);
    }
    return batch;
  }

  TRIVET_DEVICE Words4 load_edge(const Column& column, int first) const {
    Words4 bits{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int token = first + i;
      bits[i] = before_start(column.history, token);
      if (token >= 0 && token < column.tokens)
        bits[i] = load_bits(op.x.data, kType, column.from + token * op.x.token_stride);
    }
    return join_quad(bits, kType);
  }

  TRIVET_DEVICE Words4 convolve(const Filter<T>& filter, const Words4& earlier, const Words4& own) const {
    const Floats4 a = widen<T>(earlier, kType);
    const Floats4 b = widen<T>(own, kType);
    return narrow<T>(Floats4{{filter(op, a[1], a[2], a[3], b[0]), filter(op, a[2], a[3], b[0], b[1]),
                              filter(op, a[3], b[0], b[1], b[2]), filter(op, b[0], b[1], b[2], b[3])}},
                     kType);
  }

  TRIVET_DEVICE void store(const Column& column, int first, const Batch& batch) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (column.is_quad(first + i * kApart))
        store_quad(op.out.data, kType, column.to + first + i * kApart, batch[i]);
    }
    if (column.are_quads(first)) return;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (column.is_edge(first + i * kApart)) store_edge(column, first + i * kApart, batch[i]);
    }
  }

  TRIVET_DEVICE void store_edge(const Column& column, int first, const Words4& quad) const {
    const Words4 bits = split_quad(quad, kType);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int token = first + i;
      if (token >= 0 && token < column.tokens)
        store_bits(op.out.data, kType, column.to + token * op.out.token_stride, bits[i]);
    }
  }
};

}  // namespace trivet::kernels
