// The delta rule and Mamba-2 for prompts on matrix units, a chunk of 16 tokens at a time. delta_batch.h has
// the formulas.
#pragma once

#include "kernels/matrix/delta_batch.h"

namespace trivet::kernels {

/// Rows of the state do not depend on each other, and a work-group carries kRows of them through a sequence.
/// They stay in its sums, and are the fragments of every product, so a result feeds the next product without
/// leaving the registers. Each row is scaled by a power of two for each chunk, which keeps it within the
/// range of F16 values.
template <Thread T, class U, StateUpdate kUpdate = StateUpdate::Delta>
requires MatrixUnit<U, T>
struct MatrixDelta {
  using Layout = typename U::Layout;
  static constexpr int kThreads = std::max(128, 4 * T::kLanes);
  static constexpr int kRows = kThreads / Layout::kSharers * U::kStack;
  using Batch = DeltaBatch<T, U, kThreads, kUpdate>;
  static_assert(kRows >= Batch::kTokens && sizeof(Batch) <= kMostLocalBytes);

  DeltaRuleOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const Task task{run_of(op, t.group().z), t.group().y, t.group().x * kRows};
    if (task.run.tokens <= 0) return;
    if (task.run.padding) {
#pragma unroll 1
      for (int first = 0; first < task.run.tokens; first += kTileSide) store_outputs(t, task, first, {});
      return;
    }

    State state;
    load_state(t, task, state);
    Batch& batch = element<Batch>(t.local(), 0);
#pragma unroll 1
    for (int first = 0; first < task.run.tokens; first += kTileSide) {
      const int start = first & (Batch::kTokens - 1);
      if (start == 0) batch.prepare(t, op, task.run, task.head, first);
      advance(t, task, batch, start / kTileSide, first, state);
    }
    if (op.state.final != nullptr) store_state(t, task, state);
  }

 private:
  static constexpr int kShare = Layout::kShare;
  static constexpr int kKeyTiles = Batch::kKeys / kTileSide;

  /// For each of a thread's state rows: its share of a chunk's tokens, or of 16 keys.
  using Sums = StackedSums<U>;
  using PerRow = std::array<float, U::kStack>;

  struct Task {
    Run run;
    int head;
    int first_row;
  };

  struct State {
    std::array<Sums, kKeyTiles> sums{};
    PerRow unit;  ///< the scale of each row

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

  /// Calls `work(own, i, offset, exists)` for each of a thread's values in the chunk from token `first`. One
  /// that does not exist gets the offset of one that does.
  template <class Void, class Work>
  TRIVET_DEVICE void for_each_token(const T& t, const Task& task, const TokenRows<Void>& rows, int first,
                                    Work work) const {
    const int tokens = task.run.tokens - first;
#pragma unroll
    for (int own = 0; own < U::kStack; ++own) {
      const int row = task.first_row + own_line<U>(t, own);
      int64_t offset =
          task.run.offset(rows, first + std::min(Layout::place(t.id(), 0), tokens - 1), task.head) +
          std::min(row, op.shape.value_size - 1);
#pragma unroll
      for (int i = 0; i < kShare; ++i) {
        const bool has_token = Layout::place(t.id(), i) < tokens;
        if (i > 0)
          offset += has_token ? (Layout::place(0, i) - Layout::place(0, i - 1)) * rows.token_stride : 0;
        work(own, i, offset, has_token && row < op.shape.value_size);
      }
    }
  }

  TRIVET_DEVICE Sums load_values(const T& t, const Task& task, int first) const {
    Sums values;
    with_value_type(op.type, [&](auto type) {
      for_each_token(t, task, op.v, first, [&](int own, int i, int64_t offset, bool exists) {
        const float value = widen<T>(load_bits(op.v.data, type, offset), type);
        values[own][i] = exists ? value : 0;
      });
    });
    return values;
  }

  TRIVET_DEVICE void store_outputs(const T& t, const Task& task, int first, const Sums& out) const {
    with_value_type(op.type, [&](auto type) {
      for_each_token(t, task, op.out, first, [&](int own, int i, int64_t offset, bool exists) {
        if (exists) store_bits(op.out.data, type, offset, narrow<T>(out[own][i], type));
      });
    });
  }

  /// The state is loaded and stored through local memory, this many keys at a time, along whichever axis is
  /// contiguous.
  static constexpr int kMovedKeys = 64;
  using MovedState = std::array<std::array<float, kMovedKeys + 1>, kRows>;
  static_assert(sizeof(MovedState) <= sizeof(Batch));

  static TRIVET_DEVICE float& moved(const T& t, int row, int key) {
    return element<MovedState>(t.local(), 0)[row][key % kMovedKeys];
  }

  /// Calls `work(local value, offset, exists, type)` for a thread's part of the keys from `first`.
  template <class Work>
  TRIVET_DEVICE void for_each_moved(const T& t, const Task& task, int first, Work work) const {
    with_value_type(op.state.type, [&](auto type) {
#pragma unroll 4
      for (int turn = 0; turn < kRows * kMovedKeys / kThreads; ++turn) {
        const int i = turn * kThreads + t.id();
        const int row = op.state.key_stride == 1 ? i / kMovedKeys : i % kRows;
        const int key = first + (op.state.key_stride == 1 ? i % kMovedKeys : i / kRows);
        const bool exists = task.first_row + row < op.shape.value_size && key < op.shape.key_size;
        const int64_t offset =
            task.run.offset(op.state, task.head, exists ? task.first_row + row : 0, exists ? key : 0);
        work(moved(t, row, key), offset, exists, type);
      }
    });
  }

  TRIVET_DEVICE void load_state(const T& t, const Task& task, State& state) const {
    const bool resumes = task.run.resumes && op.state.initial != nullptr;
#pragma unroll
    for (int first = 0; first < Batch::kKeys; first += kMovedKeys) {
      if (resumes) {
        for_each_moved(t, task, first, [&](float& value, int64_t offset, bool exists, auto type) {
          const float stored = widen<T>(load_bits(op.state.initial, type, offset), type);
          value = exists ? stored : 0;
        });
      }
      t.local_barrier();
#pragma unroll
      for (int key = first; key < first + kMovedKeys; key += kTileSide) {
        for_each_value(t, [&](int own, int i, int place) {
          const float value = moved(t, own_line<U>(t, own), key + place);
          state.sums[key / kTileSide][own][i] = resumes ? value : 0;
        });
      }
      t.local_barrier();
    }
  }

  TRIVET_DEVICE void store_state(const T& t, const Task& task, const State& state) const {
#pragma unroll
    for (int first = 0; first < Batch::kKeys; first += kMovedKeys) {
      t.local_barrier();
#pragma unroll
      for (int key = first; key < first + kMovedKeys; key += kTileSide) {
        for_each_value(t, [&](int own, int i, int place) {
          moved(t, own_line<U>(t, own), key + place) = state.sums[key / kTileSide][own][i] * state.unit[own];
        });
      }
      t.local_barrier();
      for_each_moved(t, task, first, [&](float value, int64_t offset, bool exists, auto type) {
        if (exists) store_bits(op.state.final, type, offset, narrow<T>(value, type));
      });
    }
  }

  /// Chooses each row's scale so that the larger of its norm and its values lies from 8 to 16, and rescales
  /// the values. Returns the factors that rescale the state.
  static TRIVET_DEVICE PerRow choose_units(const T& t, Sums& values, State& state) {
    PerRow changes;
#pragma unroll
    for (int own = 0; own < U::kStack; ++own) {
      Floats4 parts{};
#pragma unroll
      for (int i = 0; i < kKeyTiles * kShare; ++i) {
        const float value = state.sums[i / kShare][own][i % kShare];
        parts[i % 4] = T::fma(value, value, parts[i % 4]);
      }
      const float squares = parts[0] + parts[1] + parts[2] + parts[3];
      float abs_max = T::max(squares * T::rsqrt(squares) * state.unit[own], 0x1p-60F);
#pragma unroll
      for (int i = 0; i < kShare; ++i) abs_max = T::max(abs_max, T::max(values[own][i], -values[own][i]));
      abs_max = std::min(Layout::across_sharers(t, abs_max, [](float a, float b) { return T::max(a, b); }),
                         0x1p60F);

      const uint32_t unit = (std::bit_cast<uint32_t>(abs_max) & 0x7F800000U) - (3U << 23);
      const float inverse = std::bit_cast<float>(0x7F000000U - unit);
#pragma unroll
      for (int i = 0; i < kShare; ++i) values[own][i] *= inverse;
      changes[own] = state.unit[own] * inverse;
      state.unit[own] = std::bit_cast<float>(unit);
    }
    return changes;
  }

  /// Processes the chunk whose first token is `first`.
  TRIVET_DEVICE void advance(const T& t, const Task& task, const Batch& batch, int chunk, int first,
                             State& state) const {
    const int start = chunk * kTileSide;
    Sums values = load_values(t, task, first);
    if constexpr (!Batch::kSolves)
      for_each_value(t, [&](int own, int i, int place) { values[own][i] *= batch.beta[start + place]; });
    const PerRow changes = choose_units(t, values, state);

    Sums rest{};
    Sums out{};
    const float decay = batch.reach[start + kTileSide - 1];
#pragma unroll
    for (int tile = 0; tile < kKeyTiles; ++tile) {
      // The branch keeps Intel's compiler from converting all tiles first, for which it lacks registers.
      if (Layout::kSharers == 1 && tile * kTileSide >= op.shape.key_size) continue;
      Sums& sums = state.sums[tile];
      for_each_value(t, [&](int own, int i, int /*place*/) { sums[own][i] *= changes[own]; });
      const StackedFragments<U> rows = to_fragments<U>(t, sums);
      if constexpr (Batch::kSolves) U::multiply(t, batch.keys.tile(t, chunk, tile), rows.data(), rest.data());
      U::multiply(t, batch.queries.tile(t, chunk, tile), rows.data(), out.data());
      for_each_value(t, [&](int own, int i, int /*place*/) { sums[own][i] *= decay; });
    }
    for_each_value(t, [&](int own, int i, int place) {
      rest[own][i] = T::fma(-batch.reach[start + place], rest[own][i], values[own][i]);
      out[own][i] *= batch.reach[start + place];
    });

    Sums deltas = Batch::kSolves ? Sums{} : values;
    if constexpr (Batch::kSolves)
      U::multiply(t, batch.solve.tile(t, chunk, 0), to_fragments<U>(t, rest).data(), deltas.data());
    U::multiply(t, batch.attend.tile(t, chunk, 0), to_fragments<U>(t, deltas).data(), out.data());
    for_each_value(t, [&](int own, int i, int place) {
      out[own][i] *= batch.query_scale[start + place] * state.unit[own];
      deltas[own][i] *= batch.to_end[start + place];
    });
    store_outputs(t, task, first, out);

    const StackedFragments<U> faded = to_fragments<U>(t, deltas);
#pragma unroll
    for (int tile = 0; tile < kKeyTiles; ++tile)
      U::multiply(t, batch.transposed_keys(t, chunk, tile), faded.data(), state.sums[tile].data());
  }
};

template <class Kernel, Thread T>
bool launch_matrix_delta(Queue& queue, const DeltaRuleOp& op) {
  using Batch = typename Kernel::Batch;
  if (op.shape.key_size > Batch::kKeys || !heads_in_fours(op.q, op) || !heads_in_fours(op.k, op))
    return false;
  const Grid grid{ceil_div(op.shape.value_size, Kernel::kRows), op.shape.value_heads, op.runs.sequences};
  T::launch(queue, Kernel{op}, grid, sizeof(Batch));
  return true;
}

/// The ChunkedDelta launcher for a matrix unit.
template <Thread T, class U>
bool matrix_delta(Queue& queue, const DeltaRuleOp& op) {
  if (op.update == StateUpdate::Delta) return launch_matrix_delta<MatrixDelta<T, U>, T>(queue, op);
  return launch_matrix_delta<MatrixDelta<T, U, StateUpdate::Mamba2>, T>(queue, op);
}

}  // namespace trivet::kernels
