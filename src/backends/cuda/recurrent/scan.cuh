// The second kernel of the chunked delta rule. See chunk.cuh.
#pragma once

#include "backends/cuda/recurrent/stages.cuh"
#include "kernels/elements.h"
#include "kernels/reduce.h"

namespace trivet::cuda {

/// A warp carries 16 rows of the state through a sequence. They stay in its sums, and every product has them
/// as its rows, so that a result feeds the next product without leaving the registers.
///
/// Rows r and r + 8 of a Square stand for values 2r and 2r + 1, so that a lane's two values are neighbours in
/// memory. Each row is scaled by a power of two for each chunk, which keeps it within F16's range.
template <TensorType kType>
struct ScanChunks {
  static constexpr int kThreads = 128;
  static constexpr int kGroupsPerUnit = 2;
  static constexpr int kRows = kThreads / 32 * 16;
  static constexpr int kKeyBlocks = kChunkKeys / 16;

  using T = CudaThread;
  using Strip = std::array<Square, kChunkBlocks>;  ///< 16 values by a chunk's tokens
  using Pair = std::conditional_t<kType == TensorType::F32, kernels::Floats2, uint32_t>;
  using Pairs = std::array<Pair, 4 * kChunkBlocks>;

  struct State {
    std::array<Square, kKeyBlocks> sums{};
    kernels::Floats2 unit{{1, 1}};  ///< the scale of each of the lane's two rows
  };

  struct Task {
    Run run;
    int head;
    int value;  ///< the first of the lane's two rows of the state
    int lane;
    bool active;
  };

  DeltaRuleOp op;
  ChunkScratch scratch;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int parts = ceil_div(op.shape.value_size, kRows);
    const int sequence = t.group().x / parts / op.shape.value_heads;
    const int value = t.group().x % parts * kRows + t.id() / 4 * 2;
    const Task task{run_of(op, sequence), t.group().x / parts % op.shape.value_heads, value, t.id() % 32,
                    value < op.shape.value_size};
    if (task.run.tokens == 0) return;
    if (task.run.padding) {
      for (int first = 0; first < task.run.tokens; first += kDeltaChunkTokens) store_outputs(task, first, {});
      return;
    }

    ChunkStages& stages = kernels::element<ChunkStages>(t.local(), 0);
    const int first_chunk = chunk_tiles().first_of(op.runs, sequence);
    const ChunkKeys* keys =
        kernels::row_at(scratch.keys, first_chunk, op.shape.key_heads) + key_head_of(op, task.head);
    const ChunkWeights* weights =
        kernels::row_at(scratch.weights, first_chunk, op.shape.value_heads) + task.head;
    stages.start();
    stages.fetch(0, *keys, *weights);
    Pairs values = load_values(task, 0);
    State state;
    load_state(task, state);

    for (int turn = 0; turn * kDeltaChunkTokens < task.run.tokens; ++turn) {
      const int next = (turn + 1) * kDeltaChunkTokens;
      const ChunkStage& stage = stages.take(turn);
      keys += op.shape.key_heads;
      weights += op.shape.value_heads;
      if (next < task.run.tokens) stages.fetch(turn + 1, *keys, *weights);
      prefetch_values(task, next);

      Strip rest{};
      Strip out{};
      recall(t, stage, values, state, rest, out);
      values = load_values(task, next);
#pragma unroll
      for (int block = 0; block < kChunkBlocks; ++block)
        add_deltas(stage, task.lane, block, rest, out, state);
#pragma unroll
      for (int i = 0; i < 8 * kChunkBlocks; ++i)
        cell(out, i / 2, i % 2) *= factor_of(stage.weights.query_scale, task.lane, i / 2) * state.unit[i % 2];
      store_outputs(task, turn * kDeltaChunkTokens, out);
    }
    store_state(task, state);
  }

  /// Prefetches the next chunk's values, for which there are no registers yet. Each lane covers two tokens.
  TRIVET_DEVICE void prefetch_values(const Task& task, int first) const {
    const int token = first + 2 * task.lane;
    const Pair* from =
        static_cast<const Pair*>(op.v.data) + (task.run.offset(op.v, token, task.head) + task.value) / 2;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (task.active && token + i < task.run.tokens)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(from + i * (op.v.token_stride >> 1)));
    }
  }

  /// Pair i lies in Sums i / 2 of a Strip. This is how far its token lies past the lane's first.
  static constexpr int token_of(int pair) { return pair / 2 * 8 + pair % 2; }

  /// How far the next pair lies from this one.
  static constexpr int64_t step_after(int pair, int64_t token_stride) {
    return (pair % 2 == 0 ? 1 : 7) * (token_stride >> 1);
  }

  static TRIVET_DEVICE float& cell(Strip& strip, int pair, int row) {
    return strip[pair / 4][pair / 2 % 2][2 * row + pair % 2];
  }

  static TRIVET_DEVICE float factor_of(const ChunkWeights::PerToken& factors, int lane, int pair) {
    const kernels::Floats2 both = factors[pair / 2 * 4 + lane % 4];
    return both[pair % 2];
  }

  TRIVET_DEVICE Pairs load_values(const Task& task, int first) const {
    const int token = first + task.lane % 4 * 2;
    const int rest = task.active ? task.run.tokens - token : 0;
    const Pair* from =
        static_cast<const Pair*>(op.v.data) + (task.run.offset(op.v, token, task.head) + task.value) / 2;
    Pairs pairs{};
#pragma unroll
    for (int i = 0; i < 4 * kChunkBlocks; ++i) {
      if (token_of(i) < rest) pairs[i] = *from;
      from += step_after(i, op.v.token_stride);
    }
    return pairs;
  }

  static TRIVET_DEVICE kernels::Floats2 widen(const Pair& pair) {
    if constexpr (kType == TensorType::F32) {
      return pair;
    } else {
      return kernels::widen_pair<T>(pair, kType);
    }
  }

  static TRIVET_DEVICE Pair narrow(float low, float high) {
    if constexpr (kType == TensorType::F32) {
      return {{low, high}};
    } else {
      return kernels::narrow_pair<T>(low, high, kType);
    }
  }

  TRIVET_DEVICE void store_outputs(const Task& task, int first, Strip out) const {
    const int token = first + task.lane % 4 * 2;
    const int rest = task.active ? task.run.tokens - token : 0;
    Pair* to = static_cast<Pair*>(op.out.data) + (task.run.offset(op.out, token, task.head) + task.value) / 2;
#pragma unroll
    for (int i = 0; i < 4 * kChunkBlocks; ++i) {
      const Pair pair = narrow(cell(out, i, 0), cell(out, i, 1));
      if (token_of(i) < rest) *to = pair;
      to += step_after(i, op.out.token_stride);
    }
  }

  /// Calls `work(sum, row, offset)` for each of the lane's sums that lies within the state.
  template <class Work>
  TRIVET_DEVICE void for_each_sum(const Task& task, State& state, Work work) const {
    int64_t offset = task.run.offset(op.state, task.head, task.value, task.lane % 4 * 2);
    const int keys = task.active ? op.shape.key_size - task.lane % 4 * 2 : 0;
#pragma unroll
    for (int eight = 0; eight < 2 * kKeyBlocks; ++eight, offset += 8 * op.state.key_stride) {
      if (8 * eight >= keys) continue;
#pragma unroll
      for (int i = 0; i < 4; ++i)
        work(state.sums[eight / 2][eight % 2][i], i / 2,
             offset + i / 2 * op.state.value_stride + i % 2 * op.state.key_stride);
    }
  }

  TRIVET_DEVICE void load_state(const Task& task, State& state) const {
    if (!task.run.resumes || op.state.initial == nullptr) return;
    with_value_type(op.state.type, [&](auto type) {
      for_each_sum(task, state, [&](float& sum, int /*row*/, int64_t offset) {
        sum = kernels::widen<T>(kernels::load_bits(op.state.initial, type, offset), type);
      });
    });
  }

  TRIVET_DEVICE void store_state(const Task& task, State& state) const {
    if (op.state.final == nullptr) return;
    with_value_type(op.state.type, [&](auto type) {
      for_each_sum(task, state, [&](float& sum, int row, int64_t offset) {
        kernels::store_bits(op.state.final, type, offset, kernels::narrow<T>(sum * state.unit[row], type));
      });
    });
  }

  /// Chooses each row's scale so that the largest of its state and values lies from 8 to 16, and gives the
  /// inverse scales.
  static TRIVET_DEVICE kernels::Floats2 rescale(const T& t, const Pairs& values, State& state) {
    kernels::Floats2 inverse;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const auto sum = [&](int i) -> float& { return state.sums[i / 4][i / 2 % 2][2 * row + i % 2]; };
      float largest = 0;
#pragma unroll
      for (int i = 0; i < 4 * kKeyBlocks; ++i) largest = fmaxf(largest, fabsf(sum(i)));
      largest *= state.unit[row];
#pragma unroll
      for (const Pair& pair : values) largest = fmaxf(largest, fabsf(widen(pair)[row]));
      kernels::AbsMax abs_max;
      abs_max.add(fminf(fmaxf(largest, 0x1p-60F), 0x1p60F));
      abs_max.share<4>(t);

      const float unit = std::bit_cast<float>(abs_max.bits & 0x7F800000U) / 8;
      inverse[row] = std::bit_cast<float>(0x7F000000U - std::bit_cast<uint32_t>(unit));
#pragma unroll
      for (int i = 0; i < 4 * kKeyBlocks; ++i) sum(i) *= state.unit[row] * inverse[row];
      state.unit[row] = unit;
    }
    return inverse;
  }

  /// Sets `rest` to v - reach S k and `out` to reach S q, and then decays the state S.
  static TRIVET_DEVICE void recall(const T& t, const ChunkStage& stage, const Pairs& values, State& state,
                                   Strip& rest, Strip& out) {
    const int lane = t.id() % 32;
    const ChunkWeights& weights = stage.weights;
    const kernels::Floats2 inverse = rescale(t, values, state);

    const float decay = weights.reach.back()[1];
#pragma unroll
    for (int key_block = 0; key_block < kKeyBlocks; ++key_block) {
      const Fragment rows = to_fragment(state.sums[key_block]);
#pragma unroll
      for (int block = 0; block < kChunkBlocks; ++block) {
        multiply(rest[block], rows, load_block(stage.keys.k, lane, block, key_block));
        multiply(out[block], rows, load_block(stage.keys.q, lane, block, key_block));
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) state.sums[key_block][i / 4][i % 4] *= decay;
      // Without this, the compiler groups the multiplications of each sum, which then wait for each other.
      if (key_block % 2 == 1) __syncwarp();
    }
#pragma unroll
    for (int i = 0; i < 8 * kChunkBlocks; ++i) {
      const float reach = factor_of(weights.reach, lane, i / 2);
      float& remaining = cell(rest, i / 2, i % 2);
      remaining = T::fma(-reach, remaining, widen(values[i / 2])[i % 2] * inverse[i % 2]);
      cell(out, i / 2, i % 2) *= reach;
    }
  }

  /// Solves for the deltas of one block of tokens, and passes them on to the later tokens and the state.
  static TRIVET_DEVICE void add_deltas(const ChunkStage& stage, int lane, int block, Strip& rest, Strip& out,
                                       State& state) {
    const ChunkWeights& weights = stage.weights;
    const auto column_block = [&](const ChunkWeights::Triangle& triangle, int row) {
      const kernels::Words4 words = triangle[triangle_index(row, block)][lane];
      return words.values;
    };
    Square deltas{};
    multiply(deltas, to_fragment(rest[block]), column_block(weights.solve, block));
    const Fragment plain = to_fragment(deltas);
#pragma unroll
    for (int later = 0; later < kChunkBlocks; ++later) {
      if (later > block) multiply(rest[later], plain, column_block(weights.solve, later));
      if (later >= block) multiply(out[later], plain, column_block(weights.attend, later));
    }

#pragma unroll
    for (int i = 0; i < 8; ++i)
      deltas[i / 4][i % 4] *= factor_of(weights.to_end, lane, 4 * block + i / 4 * 2 + i % 2);
    const Fragment faded = to_fragment(deltas);
#pragma unroll
    for (int key_block = 0; key_block < kKeyBlocks; ++key_block)
      multiply(state.sums[key_block], faded, load_transposed(stage.keys.k, lane, block, key_block));
    __syncwarp();
  }
};

}  // namespace trivet::cuda
