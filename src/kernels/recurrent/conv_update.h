// The convolution for decode, where a thread has all of a sequence's tokens.
#pragma once

#include "kernels/recurrent/conv_window.h"
#include "kernels/recurrent/prefetch.h"

namespace trivet::kernels {

/// For any strides and any state. A thread has one channel.
template <Thread T>
struct ConvUpdate {
  static constexpr int kThreads = 128;

  ConvUpdateOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int groups = ceil_div(op.channels, kThreads);
    const int sequence = t.group().x / groups;
    const int channel = t.group().x % groups * kThreads + t.id();
    const Run run = run_of(op, sequence);
    if (run.padding || channel >= op.channels) return;

    // A linear state is a ring whose next cell is the first.
    const int next_cell = op.lengths == nullptr ? 0 : ring_cell(op.lengths[sequence], op.cells);
    History history;
#pragma unroll
    for (int i = 0; i < 3; ++i) history[i] = load_cell(run, channel, ring_cell(next_cell - 3 + i, op.cells));
    const Filter<T> filter = Filter<T>::load(op, op.type, channel);
    if (op.lengths == nullptr) {
      for (int cell = 0; cell + run.tokens < op.cells; ++cell)
        store_cell(run, channel, cell, load_cell(run, channel, cell + run.tokens));
    }

    // Where there are more tokens than cells, the later ones overwrite the earlier.
    int cell = op.lengths == nullptr ? ring_cell(-run.tokens, op.cells) : next_cell;
    for (int token = 0; token < run.tokens; ++token, cell = cell + 1 == op.cells ? 0 : cell + 1) {
      const uint32_t bits = load_bits(op.x.data, op.type, run.offset(op.x, token, channel));
      store_cell(run, channel, cell, bits);
      const float out = filter(op, widen<T>(history[0], op.type), widen<T>(history[1], op.type),
                               widen<T>(history[2], op.type), widen<T>(bits, op.type));
      store_bits(op.out.data, op.type, run.offset(op.out, token, channel), narrow<T>(out, op.type));
      history = {history[1], history[2], bits};
    }
  }

  TRIVET_DEVICE uint32_t load_cell(const Run& run, int channel, int cell) const {
    return load_bits(op.state.data, op.type, run.offset(op.state, channel, cell));
  }

  TRIVET_DEVICE void store_cell(const Run& run, int channel, int cell, uint32_t bits) const {
    store_bits(op.state.data, op.type, run.offset(op.state, channel, cell), bits);
  }
};

/// For the usual case: width 4 and a linear state of three cells. A thread has four channels, whose state is
/// three quads: one for each cell, or twelve neighbours if the state is interleaved.
template <Thread T, TensorType kType>
struct ConvUpdateQuads {
  static constexpr int kThreads = 128;
  static constexpr int kGroupsPerUnit = 8;
  static constexpr bool kOverlapsPrevious = true;

  using Quads = std::array<Words4, 3>;

  ConvUpdateOp op;
  bool early = false;  ///< whether to prefetch

  static constexpr bool is_interleaved(const ConvState& state) {
    return state.cell_stride == 1 && state.channel_stride == 3;
  }

  static bool suits(const ConvUpdateOp& update) {
    const ConvState& state = update.state;
    const bool planar = state.channel_stride == 1 && state.cell_stride % 4 == 0;
    return update.cells == 3 && update.lengths == nullptr && has_channel_quads(update) &&
           has_weight_quads(update) && (planar || is_interleaved(state)) &&
           in_fours(state.data, kType, {state.slot_stride});
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int groups = ceil_div(op.channels, 4 * kThreads);
    const int first_channel = t.group().x % groups * 4 * kThreads;
    const int channel = first_channel + 4 * t.id();
    const int sequence = t.group().x / groups;
    if (early && t.id() < 4) prefetch(t.id(), sequence, first_channel);
    t.wait_for_previous();

    // The first input is loaded before the slot is checked, so that the two loads overlap.
    const Run run = run_of(op, sequence);
    const bool active = channel < op.channels && run.tokens > 0;
    const Words4 input = active ? load_quad(op.x.data, kType, run.offset(op.x, 0, channel)) : Words4{};
    if (run.padding || run.tokens == 0) return;

    const bool interleaved = is_interleaved(op.state);
    const int64_t own = run.offset(op.state, channel, 0);
    const int64_t apart = interleaved ? 4 : op.state.cell_stride;
    Quads state{};
    if (active) {
#pragma unroll
      for (int i = 0; i < 3; ++i) state[i] = load_quad(op.state.data, kType, own + i * apart);
      convolve(run, channel, input, interleaved, state);
    }
    if (interleaved) {
      store_interleaved(t, run, first_channel, transpose<3, 4>(state));
    } else if (active) {
#pragma unroll
      for (int i = 0; i < 3; ++i) store_quad(op.state.data, kType, own + i * apart, state[i]);
    }
  }

  /// Parts 0 to 2 are thirds of the work-group's state, and part 3 is its weights.
  TRIVET_DEVICE void prefetch(int part, int sequence, int first_channel) const {
    const int count = op.channels - first_channel < 4 * kThreads ? op.channels - first_channel : 4 * kThreads;
    if (part == 3) {
      prefetch_filters<T>(op, first_channel, count);
    } else if (const Run run = guess_run(op.runs, sequence); !run.padding) {
      const int64_t apart = is_interleaved(op.state) ? count : op.state.cell_stride;
      prefetch_values<T>(op.state.data, kType, run.offset(op.state, first_channel, 0) + part * apart, count);
    }
  }

  /// `quad` is the first input. Leaves a quad for each cell in `state`.
  TRIVET_DEVICE void convolve(const Run& run, int channel, Words4 quad, bool interleaved,
                              Quads& state) const {
    QuadWindow<T, kType> window;
    window.load_filters(op, channel, true);
    if (interleaved) state = transpose<4, 3>(state);
    window.start(state);
#pragma unroll 1
    for (int token = 0; token < run.tokens; ++token) {
      if (token > 0) quad = load_quad(op.x.data, kType, run.offset(op.x, token, channel));
      store_quad(op.out.data, kType, run.offset(op.out, token, channel), window.step(op, quad));
      state = {state[1], state[2], quad};
    }
  }

  template <int kRows, int kColumns>
  static TRIVET_DEVICE Quads transpose(const Quads& quads) {
    const Quads from{split_quad(quads[0], kType), split_quad(quads[1], kType), split_quad(quads[2], kType)};
    Quads to;
#pragma unroll
    for (int i = 0; i < 12; ++i) {
      const int place = i % kColumns * kRows + i / kColumns;
      to[place / 4][place % 4] = from[i / 4][i % 4];
    }
    return {join_quad(to[0], kType), join_quad(to[1], kType), join_quad(to[2], kType)};
  }

  /// Goes through local memory, so that neighbouring lanes write neighbouring quads.
  TRIVET_DEVICE void store_interleaved(const T& t, const Run& run, int first_channel,
                                       const Quads& state) const {
#pragma unroll
    for (int i = 0; i < 3; ++i) store_quad(t.local(), kType, 12 * t.id() + 4 * i, state[i]);
    t.barrier();
    const int64_t first = run.offset(op.state, first_channel, 0);
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      const int index = 4 * (i * kThreads + t.id());
      if (index < 3 * (op.channels - first_channel))
        store_quad(op.state.data, kType, first + index, load_quad(t.local(), kType, index));
    }
  }
};

template <Thread T>
void conv_update(Queue& queue, const ConvUpdateOp& op) {
  with_value_type(op.type, [&]<TensorType kType>(std::integral_constant<TensorType, kType>) {
    using Fast = ConvUpdateQuads<T, kType>;
    if (Fast::suits(op)) {
      const int groups = op.runs.sequences * ceil_div(op.channels, 4 * Fast::kThreads);
      T::launch(queue, Fast{op, should_prefetch(queue, groups)}, {groups},
                12 * Fast::kThreads * value_bytes(kType));
    } else {
      const int groups = ceil_div(op.channels, ConvUpdate<T>::kThreads);
      T::launch(queue, ConvUpdate<T>{op}, {op.runs.sequences * groups}, 0);
    }
  });
}

}  // namespace trivet::kernels
