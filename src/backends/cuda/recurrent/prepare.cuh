// The first kernel of the chunked delta rule. See chunk.cuh.
#pragma once

#include "backends/cuda/recurrent/chunk.cuh"
#include "kernels/recurrent/delta_gates.h"
#include "kernels/reduce.h"
#include "kernels/vectors.h"

namespace trivet::cuda {

/// A work-group for each chunk and key head. Each warp has a block of 16 tokens.
template <TensorType kType>
struct PrepareChunks {
  static constexpr int kThreads = 32 * kChunkBlocks;
  static constexpr int kGroupsPerUnit = 3;
  /// Decay is clamped here. A smaller gamma makes no difference, and would cost the sums of logarithms their
  /// precision.
  static constexpr float kLeastLog2Gamma = -32;

  using T = CudaThread;
  using Gates = std::array<kernels::GateInputs<T>, 2>;  ///< of a lane's two tokens
  using Strip = std::array<Square, kChunkBlocks>;       ///< a warp's 16 tokens by all tokens
  using Rows = std::array<std::array<kernels::Words4, 2>, 8>;

  struct WarpMemory {
    std::array<float, kDeltaChunkTokens> log2_reach;
    std::array<float, kDeltaChunkTokens> beta;
    std::array<std::array<kernels::Floats4, 5>, 16> diagonal;  ///< rows of 16, with padding
  };

  struct Memory {
    ChunkKeys keys;
    ChunkWeights::PerToken query_scale;
    std::array<WarpMemory, kChunkBlocks> warps;
  };

  DeltaRuleOp op;
  ChunkScratch scratch;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int chunk = t.group().x / op.shape.key_heads;
    const int key_head = t.group().x % op.shape.key_heads;
    const kernels::TimeTile tile = chunk_tiles().find(op, chunk);
    if (tile.tokens <= 0) return;

    Memory& memory = kernels::element<Memory>(t.local(), 0);
    ChunkKeys& keys = scratch.keys[t.group().x];
    Gates gates = load_gates(t, tile, value_head(key_head, 0));
    const Rows q = load_rows(t, tile, op.q, key_head);
    const Rows k = load_rows(t, tile, op.k, key_head);
    store_rows<true>(t, q, memory, memory.keys.q, keys.q);
    store_rows<false>(t, k, memory, memory.keys.k, keys.k);
    t.barrier();

    Strip kk{};
    Strip qk{};
    multiply_keys(t, memory.keys, kk, qk);
    const int heads = op.shape.value_heads / op.shape.key_heads;
    for (int i = 0; i < heads; ++i) {
      ChunkWeights& weights =
          kernels::row_at(scratch.weights, chunk, op.shape.value_heads)[value_head(key_head, i)];
      sum_gates(t, gates, tile.tokens, memory, weights);
      if (i + 1 < heads) gates = load_gates(t, tile, value_head(key_head, i + 1));
      weigh(t, kk, qk, memory.warps[t.id() / 32], weights);
    }
  }

  TRIVET_DEVICE int value_head(int key_head, int i) const {
    if (op.head_order == DeltaRuleOp::HeadOrder::Tiled) return i * op.shape.key_heads + key_head;
    return key_head * (op.shape.value_heads / op.shape.key_heads) + i;
  }

  TRIVET_DEVICE Gates load_gates(const T& t, const kernels::TimeTile& tile, int head) const {
    Gates gates;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int token = min(t.id() % 32 * 2 + i, tile.tokens - 1);
      gates[i] = kernels::GateInputs<T>::load(op.gates, tile.run, tile.first + token, head);
    }
    return gates;
  }

  /// Sixteen lanes share a token, and have eight values each.
  static TRIVET_DEVICE int token_of(const T& t, int row) { return 8 * row + t.id() / 16; }

  TRIVET_DEVICE Rows load_rows(const T& t, const kernels::TimeTile& tile, const TokenRows<const void>& from,
                               int head) const {
    const int column = t.id() % 16 * 8;
    int64_t offset = tile.run.offset(from, tile.first + token_of(t, 0), head) + column;
    Rows rows{};
#pragma unroll
    for (int row = 0; row < 8; ++row, offset += 8 * from.token_stride) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (token_of(t, row) < tile.tokens && column + 4 * i < op.shape.key_size)
          rows[row][i] = kernels::load_quad(from.data, kType, offset + 4 * i);
      }
    }
    return rows;
  }

  template <bool kQueries>
  TRIVET_DEVICE void store_rows(const T& t, const Rows& rows, Memory& memory, F16Rows& local,
                                F16Rows& global) const {
#pragma unroll
    for (int row = 0; row < 8; ++row) {
      const kernels::Floats4 low = kernels::widen<T>(rows[row][0], kType);
      const kernels::Floats4 high = kernels::widen<T>(rows[row][1], kType);
      const kernels::Floats8 values{low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
      const float squares = kernels::sum_lanes<16>(t, kernels::sum_of_squares<T>(values)) + kDeltaNormEpsilon;
      const float factor = kQueries || op.normalize ? T::rsqrt(squares) : 1;

      const int token = token_of(t, row);
      const kernels::Words4 f16s = kernels::pack_f16<T>(values, factor);
      local[token][t.id() % 16] = f16s;
      global[token][t.id() % 16] = f16s;
      if (kQueries && t.id() % 16 == 0)
        memory.query_scale[token / 2][token % 2] = op.scale * (op.normalize ? 1 : squares * factor);
    }
  }

  static TRIVET_DEVICE void multiply_keys(const T& t, const ChunkKeys& keys, Strip& kk, Strip& qk) {
    const int lane = t.id() % 32;
    const int warp = t.id() / 32;
#pragma unroll 2
    for (int step = 0; step < kChunkKeys / 16; ++step) {
      const Fragment q = to_factor(load_block(keys.q, lane, warp, step));
      const Fragment k = to_factor(load_block(keys.k, lane, warp, step));
#pragma unroll
      for (int block = 0; block < kChunkBlocks; ++block) {
        if (block > warp) continue;
        const Factor earlier = load_block(keys.k, lane, block, step);
        multiply(kk[block], k, earlier);
        multiply(qk[block], q, earlier);
      }
    }
  }

  /// Computes the cumulative decays. Every warp does so for itself, which saves barriers.
  TRIVET_DEVICE void sum_gates(const T& t, const Gates& gates, int tokens, Memory& memory,
                               ChunkWeights& weights) const {
    const int lane = t.id() % 32;
    WarpMemory& own = memory.warps[t.id() / 32];
    kernels::Floats2 logs;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const bool present = 2 * lane + i < tokens;
      const float log2_gamma = present ? gates[i].log2_gamma(op.gates) : 0;
      logs[i] = log2_gamma < kLeastLog2Gamma ? kLeastLog2Gamma : log2_gamma;
      own.beta[2 * lane + i] = present ? gates[i].beta(op.gates) : 0;
    }
    float second = logs[0] + logs[1];
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const float earlier = __shfl_up_sync(~0U, second, distance);
      if (lane >= distance) second += earlier;
    }
    const float first = second - logs[1];
    const float last = __shfl_sync(~0U, second, 31);
    own.log2_reach[2 * lane] = first;
    own.log2_reach[2 * lane + 1] = second;
    if (t.id() < 32) {
      weights.reach[lane] = {{T::exp2(first), T::exp2(second)}};
      weights.to_end[lane] = {{T::exp2(last - first), T::exp2(last - second)}};
      weights.query_scale[lane] = memory.query_scale[lane];
    }
    __syncwarp();
  }

  static TRIVET_DEVICE kernels::Words4 stored(const Square& square) {
    return {to_factor(to_fragment(square))};
  }

  static TRIVET_DEVICE void weigh(const T& t, const Strip& kk, const Strip& qk, WarpMemory& own,
                                  ChunkWeights& weights) {
    const int lane = t.id() % 32;
    const int warp = t.id() / 32;
    Square diagonal{};
#pragma unroll
    for (int block = 0; block < kChunkBlocks; ++block) {
      if (block > warp) continue;
      Square solve;
      Square attend;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int row = 16 * warp + square_row(lane, i);
        const int column = 16 * block + square_column(lane, i);
        const float fade = column <= row ? T::exp2(own.log2_reach[row] - own.log2_reach[column]) : 0;
        solve[i / 4][i % 4] = -fade * kk[block][i / 4][i % 4];
        attend[i / 4][i % 4] = fade * qk[block][i / 4][i % 4];
      }
      weights.attend[triangle_index(warp, block)][lane] = stored(attend);
      if (block < warp) weights.solve[triangle_index(warp, block)][lane] = stored(solve);
      diagonal = solve;
    }
    weights.solve[triangle_index(warp, warp)][lane] =
        stored(invert(lane, diagonal, &own.beta[16 * warp], own));
  }

  /// Solves X = beta (I + N X), where N is what lies below the diagonal of `square`. A lane has a column of
  /// X.
  static TRIVET_DEVICE Square invert(int lane, Square square, const float* beta, WarpMemory& own) {
    const auto cell = [&](int row, int column) -> float& {
      return reinterpret_cast<float*>(own.diagonal[row].data())[column];
    };
#pragma unroll
    for (int i = 0; i < 8; ++i) cell(square_row(lane, i), square_column(lane, i)) = square[i / 4][i % 4];
    __syncwarp();

    std::array<float, 16> x;
#pragma unroll
    for (int row = 0; row < 16; ++row) {
      float sum = row == lane % 16 ? 1 : 0;
#pragma unroll
      for (int quad = 0; 4 * quad < row; ++quad) {
        const kernels::Floats4 factors = own.diagonal[row][quad];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (4 * quad + i < row) sum = T::fma(factors[i], x[4 * quad + i], sum);
        }
      }
      x[row] = beta[row] * sum;
    }
    __syncwarp();

#pragma unroll
    for (int row = 0; row < 16; ++row) {
      if (lane < 16) cell(row, lane) = x[row];
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 8; ++i) square[i / 4][i % 4] = cell(square_row(lane, i), square_column(lane, i));
    return square;
  }
};

}  // namespace trivet::cuda
