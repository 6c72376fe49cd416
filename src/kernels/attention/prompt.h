// Flash attention for prompts on devices without matrix units.
#pragma once

#include "kernels/attention/query_tile.h"
#include "kernels/vectors.h"

namespace trivet::kernels {

/// A work-group takes 64 tokens, and 64 positions in each step. Q K^T and P V both use one routine, which
/// multiplies two blocks of 64 by 64 F16 values in local memory, with four by four dot products for each
/// thread. Keys and values take turns in one block, while the next block is loaded into registers.
///
/// The 16 threads that have the same four tokens are a lane group. They exchange values through local memory,
/// so sub-groups may have any width.
template <Thread T, int kSize>
struct PromptAttention {
  static constexpr int kThreads = 256;
  static constexpr int kSide = 64;
  static constexpr int kGroupsPerUnit = 2;

  AttentionOp op;

 private:
  static constexpr int kLaneGroup = 16;
  static constexpr int kBlocks = kSize / kSide;

  using Cache = SequenceCache<T, kSize>;
  /// Piece `p` of line `l`, which is eight F16 values, lies at [p][l].
  using Block = std::array<std::array<Words4, kSide>, kSide / 8>;
  /// A thread's part of a block's product: [i][j] belongs to its token i, and to line `j * kLaneGroup +
  /// member`.
  using Sums = std::array<Floats4, 4>;
  using Loaded = std::array<Words4, 2>;

  struct Memory {
    std::array<Block, kBlocks> queries;
    Block cached;
    /// The softmax weights. Between two steps, `across_lane_group` uses this memory.
    Block weights;
  };

 public:
  static constexpr int kLocalBytes = sizeof(Memory);

  TRIVET_DEVICE void operator()(const T& t) const {
    const QueryTile tile = QueryTile::at(op.batch, t.group(), kSide);
    if (tile.tokens <= 0) return;
    const Cache cache(op, t.group().z, t.group().x / (op.heads / op.kv_heads));
    const int last = tile.last_seen(op);
    const bool has_tokens = own_token(t, 0) < tile.tokens;
    Memory& memory = memory_of(t);

    const Floats4 factors = put_queries(t, tile);
    Floats4 maxima{{kNoScore, kNoScore, kNoScore, kNoScore}};
    Floats4 totals{};
    std::array<Sums, kBlocks> outputs{};
    int first = op.first_visible(tile.first_position);
    Loaded next = load_keys(t, cache, first, last, 0);
#pragma unroll 1
    for (; first <= last; first += kSide) {
      Sums scores{};
#pragma unroll 1
      for (int block = 0; block < kBlocks; ++block) {
        put_keys(t, cache, next);
        next = block + 1 < kBlocks ? load_keys(t, cache, first, last, block + 1)
                                   : load_values(t, cache, first, last, 0);
        if (has_tokens) multiply(t, memory.queries[block], memory.cached, scores);
      }
      scale_and_mask(t, tile, first, factors, scores);
      put_weights(t, scores, maxima, totals, outputs);
#pragma unroll
      for (int block = 0; block < kBlocks; ++block) {
        if (block > 0) t.local_barrier();
        put_values(t, cache, next);
        next = block + 1 < kBlocks ? load_values(t, cache, first, last, block + 1)
                                   : load_keys(t, cache, first + kSide, last, 0);
        if (has_tokens) multiply(t, memory.weights, memory.cached, outputs[block]);
      }
    }
    t.local_barrier();
    store(t, tile, maxima, across_lane_group(t, totals, [](float a, float b) { return a + b; }), outputs);
  }

 private:
  static TRIVET_DEVICE Memory& memory_of(const T& t) { return element<Memory>(t.local(), 0); }
  static TRIVET_DEVICE int member(const T& t) { return t.id() % kLaneGroup; }
  static TRIVET_DEVICE int own_token(const T& t, int i) { return t.id() / kLaneGroup * 4 + i; }

  /// Combines the lane group's values for each of its tokens. No thread may still be reading the weights.
  template <class Combine>
  static TRIVET_DEVICE Floats4 across_lane_group(const T& t, const Floats4& own, Combine combine) {
    auto* lane_group = reinterpret_cast<Floats4*>(&memory_of(t).weights) + t.id() / kLaneGroup * kLaneGroup;
    lane_group[member(t)] = own;
    t.local_barrier();
    Floats4 result = lane_group[0];
#pragma unroll 5
    for (int other = 1; other < kLaneGroup; ++other) {
      const Floats4 values = lane_group[other];
#pragma unroll
      for (int i = 0; i < 4; ++i) result[i] = combine(result[i], values[i]);
    }
    t.local_barrier();
    return result;
  }

  /// Stores a thread's four neighbouring values of its token `i`, as F16.
  static TRIVET_DEVICE void put_four(const T& t, Block& block, int i, const Floats4& values, float factor) {
    reinterpret_cast<Words2*>(&block[member(t) / 2][own_token(t, i)])[member(t) % 2] = {
        {T::pack_f16(values[0] * factor, values[1] * factor),
         T::pack_f16(values[2] * factor, values[3] * factor)}};
  }

  /// Stores the queries scaled to a largest magnitude of 1, so that they cannot overflow F16. Returns the
  /// factors that turn their dot products into base-2 exponents.
  TRIVET_DEVICE Floats4 put_queries(const T& t, const QueryTile& tile) const {
    std::array<Sums, kBlocks> queries;
    Floats4 abs_maxima{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float* q =
          query_at(op, tile.first_token + std::min(own_token(t, i), tile.tokens - 1), t.group().x);
#pragma unroll
      for (int pair = 0; pair < 2 * kBlocks; ++pair) {
        const Floats2 two = load_pair(q, pair / 2 * kSide + 4 * member(t) + pair % 2 * 2, op.head_size);
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          queries[pair / 2][i][pair % 2 * 2 + j] = two[j];
          abs_maxima[i] = T::max(abs_maxima[i], T::max(two[j], -two[j]));
        }
      }
    }
    abs_maxima = across_lane_group(t, abs_maxima, [](float a, float b) { return T::max(a, b); });
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float factor = AbsMax{std::bit_cast<uint32_t>(abs_maxima[i])}.factor_to<T>(1);
#pragma unroll
      for (int block = 0; block < kBlocks; ++block)
        put_four(t, memory_of(t).queries[block], i, queries[block][i], factor);
      abs_maxima[i] *= score_factor(op);
    }
    return abs_maxima;
  }

  /// The keys are ordered so that a thread gets the scores of four neighbouring positions. Positions past
  /// `last` repeat it, and are masked.
  static TRIVET_DEVICE Loaded load_keys(const T& t, const Cache& cache, int first, int last, int block) {
    const int position = std::min(first + 4 * member(t) + t.id() % kSide / kLaneGroup, last);
    const int page = cache.page_of(position);
    const int piece = block * kSide / 8 + t.id() / kSide * 2;
    return {cache.keys.load(page, position, piece), cache.keys.load(page, position, piece + 1)};
  }

  static TRIVET_DEVICE void put_keys(const T& t, const Cache& cache, const Loaded& keys) {
    t.local_barrier();
#pragma unroll
    for (int i = 0; i < 2; ++i)
      memory_of(t).cached[t.id() / kSide * 2 + i][t.id() % kSide] = cache.keys.pack_f16(keys[i]);
    t.local_barrier();
  }

  /// One piece of two neighbouring positions.
  static TRIVET_DEVICE Loaded load_values(const T& t, const Cache& cache, int first, int last, int block) {
    Loaded values;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int position = std::min(first + t.id() / 32 * 8 + t.id() % 4 * 2 + i, last);
      values[i] = cache.values.load(cache.page_of(position), position, block * kSide / 8 + t.id() / 4 % 8);
    }
    return values;
  }

  /// Transposed, so that a line is a column of the values. Their order lets neighbouring threads write
  /// neighbouring words.
  static TRIVET_DEVICE void put_values(const T& t, const Cache& cache, const Loaded& values) {
    const Words4 low = cache.values.pack_f16(values[0]);
    const Words4 high = cache.values.pack_f16(values[1]);
#pragma unroll
    for (int i = 0; i < 8; ++i)
      memory_of(t).cached[t.id() / 32][8 * i + t.id() / 4 % 8][t.id() % 4] = interleave_f16(low, high, i);
    t.local_barrier();
  }
  static constexpr int column_of_line(int line) { return line % 8 * 8 + line / 8; }

  static TRIVET_DEVICE void multiply(const T& t, const Block& by_token, const Block& by_line, Sums& sums) {
#pragma unroll 1
    for (int piece = 0; piece < kSide / 8; ++piece) {
      std::array<Words4, 4> a;
      std::array<Words4, 4> b;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        a[i] = by_token[piece][own_token(t, i)];
        b[i] = by_line[piece][i * kLaneGroup + member(t)];
      }
#pragma unroll
      for (int word = 0; word < 4; ++word) {
#pragma unroll
        for (int i = 0; i < 16; ++i)
          sums[i / 4][i % 4] = dot_f16x2<T>(a[i / 4][word], b[i % 4][word], sums[i / 4][i % 4]);
      }
    }
  }

  TRIVET_DEVICE void scale_and_mask(const T& t, const QueryTile& tile, int first, const Floats4& factors,
                                    Sums& scores) const {
#pragma unroll
    for (int i = 0; i < 16; ++i) scores[i / 4][i % 4] *= factors[i / 4];
    if (!tile.needs_mask(op, first, kSide)) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const VisibleRange visible = tile.visible_to(op, own_token(t, i));
#pragma unroll
      for (int j = 0; j < 4; ++j) scores[i][j] = visible.mask(first + 4 * member(t) + j, scores[i][j]);
    }
  }

  /// Turns scores into softmax weights, and brings the sums to the new maxima. `totals` are this thread's
  /// share.
  static TRIVET_DEVICE void put_weights(const T& t, const Sums& scores, Floats4& maxima, Floats4& totals,
                                        std::array<Sums, kBlocks>& outputs) {
    Floats4 raised = maxima;
#pragma unroll
    for (int i = 0; i < 16; ++i) raised[i / 4] = T::max(raised[i / 4], scores[i / 4][i % 4]);
    raised = across_lane_group(t, raised, [](float a, float b) { return T::max(a, b); });
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float shrink = T::exp2(maxima[i] - raised[i]);
      totals[i] *= shrink;
      Floats4 weights;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        weights[j] = T::exp2(scores[i][j] - raised[i]);
        totals[i] += weights[j];
#pragma unroll
        for (Sums& block : outputs) block[i][j] *= shrink;
      }
      put_four(t, memory_of(t).weights, i, weights, 1);
    }
    maxima = raised;
  }

  TRIVET_DEVICE void store(const T& t, const QueryTile& tile, const Floats4& maxima, const Floats4& totals,
                           const std::array<Sums, kBlocks>& outputs) const {
    const int head = t.group().x;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (own_token(t, i) >= tile.tokens) break;
      const int token = tile.first_token + own_token(t, i);
      float* out = output_at(op, token, head);
      const float factor = output_factor<T>(op, head, maxima[i], totals[i]);
#pragma unroll
      for (int j = 0; j < 4 * kBlocks; ++j) {
        const int column = j / 4 * kSide + column_of_line(j % 4 * kLaneGroup + member(t));
        if (column < op.value_head_size())
          out[column] = outputs[j / 4][i][j % 4] * factor * output_gate<T>(op, token, head, column);
      }
    }
  }
};

/// For narrow heads. Call `prepare_heads` first.
template <Thread T>
void prompt_attention(Queue& queue, const AttentionOp& op) {
  with_narrow_head_size(op.head_size, [&](auto size) {
    using Kernel = PromptAttention<T, size()>;
    T::launch(queue, Kernel{op}, QueryTile::grid(op, Kernel::kSide), Kernel::kLocalBytes);
  });
}

}  // namespace trivet::kernels
