// The delta rule for prompts on matrix units, a chunk of 16 tokens at a time. delta_batch.h has the formulas.
#pragma once

#include "kernels/matrix/delta_batch.h"

namespace trivet::kernels {

/// Rows of the state do not depend on each other, and a work-group carries kRows of them through a sequence.
/// They stay in its sums, and are the fragments of every product, so a result feeds the next product without
/// leaving the registers. Each row is scaled by a power of two for each chunk, which keeps it within the
/// range of halves.
template <Thread T, class U>
requires MatrixUnit<U, T>
struct MatrixDelta {
  using Layout = typename U::Layout;
  static constexpr int kThreads = std::max(128, 4 * T::kLanes);
  static constexpr int kRows = kThreads / Layout::kSharers * U::kStack;
  using Batch = DeltaBatch<T, U, kThreads>;
  static_assert(kRows >= Batch::kTokens);

  DeltaRuleOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const Task task{run_of(op, t.group().z), t.group().y, t.group().x * kRows};
    if (task.run.tokens == 0) return;
    if (task.run.padding) {
#pragma unroll 1
      for (int first = 0; first < task.run.tokens; first += kTileSide) store_outputs(t, task, first, {});
      return;
    }

    State state;
    if (task.run.resumes && op.state.initial != nullptr) load_state(t, task, state);
    Batch& batch = element<Batch>(t.local(), 0);
#pragma unroll 1
    for (int first = 0; first < task.run.tokens; first += Batch::kTokens) {
      batch.prepare(t, op, task.run, task.head, first);
      const int chunks = ceil_div(std::min(int{Batch::kTokens}, task.run.tokens - first), kTileSide);
      Sums values = load_values(t, task, first);
#pragma unroll 1
      for (int chunk = 0; chunk < chunks; ++chunk)
        advance(t, task, batch, chunk, first + chunk * kTileSide, values, state);
    }
    if (op.state.final != nullptr) store_state(t, task, state);
  }

 private:
  static constexpr int kShare = Layout::kShare;
  static constexpr int kKeyTiles = Batch::kKeys / kTileSide;

  /// Of each of a thread's rows: a share of a chunk's tokens, or of 16 keys.
  using Sums = StackedSums<U>;
  using PerRow = std::array<float, U::kStack>;

  struct Task {
    Run run;
    int head;
    int first_row;
  };

  struct State {
    std::array<Sums, kKeyTiles> sums{};
    PerRow unit;  ///< what a 1 stands for

    TRIVET_DEVICE State() {
#pragma unroll
      for (float& value : unit) value = 1;
    }
  };

  /// Calls `work(own, i, place)` for each of the values that a thread has of a tile.
  template <class Work>
  static TRIVET_DEVICE void for_each_value(const T& t, Work work) {
#pragma unroll
    for (int i = 0; i < U::kStack * kShare; ++i)
      work(i / kShare, i % kShare, Layout::place(t.id(), i % kShare));
  }

  /// Calls `work(own, i, offset)` for those of a chunk's tokens and of the rows that exist.
  template <class Void, class Work>
  TRIVET_DEVICE void for_each_token(const T& t, const Task& task, const TokenRows<Void>& rows, int first,
                                    Work work) const {
    const int64_t start = task.run.offset(rows, first, task.head) + task.first_row;
    for_each_value(t, [&](int own, int i, int place) {
      const int row = own_line<U>(t, own);
      if (first + place < task.run.tokens && task.first_row + row < op.shape.value_size)
        work(own, i, start + place * rows.token_stride + row);
    });
  }

  /// Gives bits, as `load_bits` does, so that nothing waits for them yet.
  TRIVET_DEVICE Sums load_values(const T& t, const Task& task, int first) const {
    Sums values{};
    for_each_token(t, task, op.v, first, [&](int own, int i, int64_t offset) {
      values[own][i] = std::bit_cast<float>(load_bits(op.v.data, op.type, offset));
    });
    return values;
  }

  TRIVET_DEVICE void store_outputs(const T& t, const Task& task, int first, const Sums& out) const {
    for_each_token(t, task, op.out, first, [&](int own, int i, int64_t offset) {
      store_bits(op.out.data, op.type, offset, narrow<T>(out[own][i], op.type));
    });
  }

  /// Calls `work(tile, own, i, offset)` for each of the thread's sums that lies within the state.
  template <class Work>
  TRIVET_DEVICE void for_each_sum(const T& t, const Task& task, Work work) const {
#pragma unroll
    for (int tile = 0; tile < kKeyTiles; ++tile) {
      for_each_value(t, [&](int own, int i, int place) {
        const int row = task.first_row + own_line<U>(t, own);
        const int key = tile * kTileSide + place;
        if (row < op.shape.value_size && key < op.shape.key_size)
          work(tile, own, i, task.run.offset(op.state, task.head, row, key));
      });
    }
  }

  TRIVET_DEVICE void load_state(const T& t, const Task& task, State& state) const {
    for_each_sum(t, task, [&](int tile, int own, int i, int64_t offset) {
      state.sums[tile][own][i] = widen<T>(load_bits(op.state.initial, op.state.type, offset), op.state.type);
    });
  }

  TRIVET_DEVICE void store_state(const T& t, const Task& task, const State& state) const {
    for_each_sum(t, task, [&](int tile, int own, int i, int64_t offset) {
      const float value = state.sums[tile][own][i] * state.unit[own];
      store_bits(op.state.final, op.state.type, offset, narrow<T>(value, op.state.type));
    });
  }

  /// Chooses units in which the largest of a row's state and values lies from 8 to 16, and converts both.
  static TRIVET_DEVICE void rescale(const T& t, Sums& values, State& state) {
    const auto larger = [](float a, float b) { return T::max(a, b); };
    const auto raise = [](float peak, float value) { return T::max(peak, __builtin_fabsf(value)); };
#pragma unroll
    for (int own = 0; own < U::kStack; ++own) {
      float peak = 0;
#pragma unroll
      for (int i = 0; i < kKeyTiles * kShare; ++i)
        peak = raise(peak, state.sums[i / kShare][own][i % kShare]);
      peak = T::max(peak * state.unit[own], 0x1p-60F);
#pragma unroll
      for (int i = 0; i < kShare; ++i) peak = raise(peak, values[own][i]);
      peak = std::min(Layout::across_sharers(t, peak, larger), 0x1p60F);

      const uint32_t unit = (std::bit_cast<uint32_t>(peak) & 0x7F800000U) - (3U << 23);
      const float inverse = std::bit_cast<float>(0x7F000000U - unit);
      const float change = state.unit[own] * inverse;
#pragma unroll
      for (int i = 0; i < kKeyTiles * kShare; ++i) state.sums[i / kShare][own][i % kShare] *= change;
#pragma unroll
      for (int i = 0; i < kShare; ++i) values[own][i] *= inverse;
      state.unit[own] = std::bit_cast<float>(unit);
    }
  }

  /// Takes a chunk, whose first token is `first`, and leaves the next one's values.
  TRIVET_DEVICE void advance(const T& t, const Task& task, const Batch& batch, int chunk, int first,
                             Sums& values, State& state) const {
    const int start = chunk * kTileSide;
    for_each_value(t, [&](int own, int i, int /*place*/) {
      values[own][i] = widen<T>(std::bit_cast<uint32_t>(float{values[own][i]}), op.type);
    });
    rescale(t, values, state);

    Sums rest{};
    Sums out{};
    const float decay = batch.reach[start + kTileSide - 1];
#pragma unroll
    for (int tile = 0; tile < kKeyTiles; ++tile) {
      const StackedFragments<U> rows = to_fragments<U>(t, state.sums[tile]);
      U::multiply(t, batch.keys.tile(t, chunk, tile), rows.data(), rest.data());
      U::multiply(t, batch.queries.tile(t, chunk, tile), rows.data(), out.data());
      for_each_value(t, [&](int own, int i, int /*place*/) { state.sums[tile][own][i] *= decay; });
    }
    for_each_value(t, [&](int own, int i, int place) {
      rest[own][i] = T::fma(-batch.reach[start + place], rest[own][i], values[own][i]);
      out[own][i] *= batch.reach[start + place];
    });

    Sums deltas{};
    U::multiply(t, batch.solve.tile(t, chunk, 0), to_fragments<U>(t, rest).data(), deltas.data());
    U::multiply(t, batch.attend.tile(t, chunk, 0), to_fragments<U>(t, deltas).data(), out.data());
    for_each_value(t, [&](int own, int i, int place) {
      out[own][i] *= batch.query_scale[start + place] * state.unit[own];
      deltas[own][i] *= batch.to_end[start + place];
    });
    store_outputs(t, task, first, out);
    if (start + kTileSide < Batch::kTokens) values = load_values(t, task, first + kTileSide);

    const StackedFragments<U> faded = to_fragments<U>(t, deltas);
#pragma unroll
    for (int tile = 0; tile < kKeyTiles; ++tile)
      U::multiply(t, batch.transposed_keys(t, chunk, tile), faded.data(), state.sums[tile].data());
  }
};

/// A ChunkedDelta.
template <Thread T, class U>
bool matrix_delta(Queue& queue, const DeltaRuleOp& op) {
  using Kernel = MatrixDelta<T, U>;
  using Batch = typename Kernel::Batch;
  if (op.shape.key_size > Batch::kKeys || !heads_in_fours(op.q, op) || !heads_in_fours(op.k, op))
    return false;
  const Grid grid{ceil_div(op.shape.value_size, Kernel::kRows), op.shape.value_heads, op.runs.sequences};
  T::launch(queue, Kernel{op}, grid, sizeof(Batch));
  return true;
}

}  // namespace trivet::kernels
