// Flash attention for prompts on tensor cores.
#include "backends/cuda/mma.cuh"

#include "backends/cuda/kernels.h"
#include "kernels/attention/query_tile.h"

namespace trivet::cuda {
namespace {

using kernels::Words4;

/// A warp attends for 16 tokens, so a lane has two: rows 0 and 1 below. Keys and values pass through local
/// memory a tile at a time.
template <int kSize>
struct MmaAttention {
  using T = CudaThread;
  using Cache = kernels::SequenceCache<T, kSize>;
  static constexpr int kThreads = 128;
  static constexpr int kTokens = 64;
  static constexpr int kKeys = kSize > 128 ? 32 : 64;
  static constexpr int kGroupsPerUnit = kSize > 128 ? 1 : 2;
  /// The padding puts the rows of an 8 x 8 tile into different banks.
  static constexpr int kRowBytes = 2 * kSize + 16;
  static constexpr int kLocalBytes = 2 * kKeys * kRowBytes;
  static constexpr int kPieces = kSize / 8;
  static constexpr int kLoads = kKeys * kPieces / kThreads;

  using Queries = std::array<Fragment, kSize / 16>;
  using Scores = std::array<Sums, kKeys / 8>;
  using Outputs = std::array<Sums, kSize / 8>;

  struct Row {
    int position;
    float factor;  ///< from a product with the rounded query to an exponent of two
    float maximum = kernels::kNoScore;
    float total = 0;  ///< this lane's share
  };

  AttentionOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const auto tile = kernels::QueryTile::at(op.batch, t.group(), kTokens);
    if (tile.tokens <= 0) return;
    const Cache cache(op, t.group().z, t.group().x / (op.heads / op.kv_heads));
    const int last = tile.first_position + tile.tokens - 1;

    Queries queries;
    std::array<Row, 2> rows{load_query(t, tile, 0, queries), load_query(t, tile, 1, queries)};
    Outputs outputs{};
    const int start = kernels::first_visible(op, tile.first_position);
    for (int first = start; first <= last; first += kKeys) {
      load_tile(t, cache, first, last);
      Scores scores = multiply_keys(t, queries);
      const bool masked = first + kKeys - 1 > tile.first_position || first < kernels::first_visible(op, last);
#pragma unroll
      for (int row = 0; row < 2; ++row) to_weights(t, row, rows[row], first, masked, scores, outputs);
      multiply_values(t, scores, outputs);
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) store(t, tile, row, rows[row], outputs);
  }

 private:
  static TRIVET_DEVICE int offset_of(const T& t, int row) {
    return t.id() / 32 * 16 + t.id() % 32 / 4 + 8 * row;
  }
  static TRIVET_DEVICE int column_of(const T& t, int eight) { return 8 * eight + t.id() % 4 * 2; }

  /// A query is scaled to a peak of one, so that no size overflows a half.
  TRIVET_DEVICE Row load_query(const T& t, const kernels::QueryTile& tile, int row, Queries& queries) const {
    const int offset = std::min(offset_of(t, row), tile.tokens - 1);
    const float* q = kernels::query_at(op, tile.first_token + offset, t.group().x);
    std::array<kernels::Floats2, kPieces> pairs{};
    kernels::Peak peak;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      if (column_of(t, i) < op.head_size)
        pairs[i] = *reinterpret_cast<const kernels::Floats2*>(q + column_of(t, i));
    }
#pragma unroll
    for (int i = 0; i < 2 * kPieces; ++i) peak.add(pairs[i / 2][i % 2]);
    peak.share<4>(t);
    const float factor = peak.factor_to<T>(1);
#pragma unroll
    for (int i = 0; i < kPieces; ++i)
      queries[i / 2][i % 2 * 2 + row] = T::to_halves(pairs[i][0] * factor, pairs[i][1] * factor);
    return {tile.first_position + offset, peak.value() * kernels::score_factor(op)};
  }

  /// Positions past `last` repeat it, and are masked.
  static TRIVET_DEVICE void load_tile(const T& t, const Cache& cache, int first, int last) {
    const int piece = t.id() % kPieces;
    const auto key_of = [&](int i) { return (i * kThreads + t.id()) / kPieces; };
    std::array<Words4, kLoads> keys;
    std::array<Words4, kLoads> values;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int position = std::min(first + key_of(i), last);
      const int page = cache.page_of(position);
      keys[i] = cache.keys.load(page, position, piece);
      values[i] = cache.values.load(page, position, piece);
    }
    t.barrier();
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      kernels::element<Words4>(t.local() + key_of(i) * kRowBytes, piece) = cache.keys.to_halves(keys[i]);
      kernels::element<Words4>(t.local() + (kKeys + key_of(i)) * kRowBytes, piece) =
          cache.values.to_halves(values[i]);
    }
    t.barrier();
  }

  static TRIVET_DEVICE Scores multiply_keys(const T& t, const Queries& queries) {
    const std::byte* own_row = t.local() + t.id() % 8 * kRowBytes + t.id() % 32 / 8 * 16;
    Scores scores{};
#pragma unroll
    for (int step = 0; step < kSize / 16; step += 2) {
#pragma unroll
      for (int eight = 0; eight < kKeys / 8; ++eight) {
        const auto tiles = load_tiles<false>(own_row + 8 * eight * kRowBytes + 32 * step);
        mma(scores[eight], queries[step], tiles[0], tiles[1]);
        mma(scores[eight], queries[step + 1], tiles[2], tiles[3]);
      }
    }
    return scores;
  }

  /// Turns a row's scores into softmax weights, and brings its sums to the new maximum.
  TRIVET_DEVICE void to_weights(const T& t, int row, Row& state, int first, bool masked, Scores& scores,
                                Outputs& outputs) const {
    const auto score = [&](int i) -> float& { return scores[i / 2][2 * row + i % 2]; };
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) score(i) *= state.factor;
    if (masked) {
#pragma unroll
      for (int i = 0; i < kKeys / 4; ++i) {
        const int position = first + column_of(t, i / 2) + i % 2;
        if (position > state.position || position < kernels::first_visible(op, state.position))
          score(i) = -INFINITY;
      }
    }
    float maximum = state.maximum;
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) maximum = fmaxf(maximum, score(i));
#pragma unroll
    for (int mask = 1; mask < 4; mask *= 2) maximum = fmaxf(maximum, __shfl_xor_sync(~0U, maximum, mask));

    const float shrink = T::exp2(state.maximum - maximum);
    state.maximum = maximum;
    state.total *= shrink;
#pragma unroll
    for (int i = 0; i < kSize / 4; ++i) outputs[i / 2][2 * row + i % 2] *= shrink;
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      score(i) = T::exp2(score(i) - maximum);
      state.total += score(i);
    }
  }

  static TRIVET_DEVICE void multiply_values(const T& t, const Scores& weights, Outputs& outputs) {
    const std::byte* own_row = t.local() + (kKeys + t.id() % 16) * kRowBytes + t.id() % 32 / 16 * 16;
#pragma unroll
    for (int step = 0; step < kKeys / 16; ++step) {
      const Sums& low = weights[2 * step];
      const Sums& high = weights[2 * step + 1];
      const Fragment fragment{T::to_halves(low[0], low[1]), T::to_halves(low[2], low[3]),
                              T::to_halves(high[0], high[1]), T::to_halves(high[2], high[3])};
#pragma unroll
      for (int eight = 0; eight < kSize / 8; eight += 2) {
        const auto tiles = load_tiles<true>(own_row + 16 * step * kRowBytes + 16 * eight);
        mma(outputs[eight], fragment, tiles[0], tiles[1]);
        mma(outputs[eight + 1], fragment, tiles[2], tiles[3]);
      }
    }
  }

  /// Apart from the stores, each of which would hold back the next gate's load.
  TRIVET_DEVICE void apply_gates(const T& t, int token, int row, Outputs& outputs) const {
#pragma unroll
    for (int i = 0; i < 2 * kPieces; ++i) {
      const int column = std::min(column_of(t, i / 2) + i % 2, op.head_size - 1);
      outputs[i / 2][2 * row + i % 2] *= kernels::output_gate<T>(op, token, t.group().x, column);
    }
  }

  TRIVET_DEVICE void store(const T& t, const kernels::QueryTile& tile, int row, const Row& state,
                           Outputs& outputs) const {
    const float factor =
        kernels::output_factor<T>(op, t.group().x, state.maximum, kernels::sum_lanes<4>(t, state.total));
    if (offset_of(t, row) >= tile.tokens) return;
    const int token = tile.first_token + offset_of(t, row);
    if (op.gated) apply_gates(t, token, row, outputs);
    float* out = kernels::head_at(op.out, token, op.heads, t.group().x, op.head_size);
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      if (column_of(t, i) >= op.head_size) break;
      *reinterpret_cast<kernels::Floats2*>(out + column_of(t, i)) = {
          {outputs[i][2 * row] * factor, outputs[i][2 * row + 1] * factor}};
    }
  }
};

}  // namespace

void mma_attention(kernels::Queue& queue, const AttentionOp& op) {
  kernels::with_head_size(op.head_size, [&]<int kSize>(std::integral_constant<int, kSize>) {
    using Kernel = MmaAttention<kSize>;
    CudaThread::launch(queue, Kernel{op}, kernels::QueryTile::grid(op, Kernel::kTokens), Kernel::kLocalBytes);
  });
}

}  // namespace trivet::cuda
