// Attention for decode on tensor cores.
#include "backends/cuda/ptx/mma.cuh"

#include "backends/cuda/kernels.h"
#include "kernels/attention/decode.h"

namespace trivet::cuda {
namespace {

using kernels::Words4;

/// A warp takes 16 positions at a time, from the cache straight into registers. The scores are queries times
/// keys, which leaves quad q with the weights of query q. The outputs are values times weights, transposed,
/// which leaves lane c of a quad with queries 2c and 2c + 1. An mma has room for more queries than there
/// are, so they repeat.
template <int kSize>
class MmaKeyLoop {
 public:
  using T = CudaThread;
  using Cache = kernels::SequenceCache<T, kSize>;
  using Results = kernels::Partials<T, kSize>;
  static constexpr int kThreads = kSize > 128 ? 128 : 256;
  static constexpr int kResults = kThreads / 32;
  /// Two work-groups would spill registers at a head size of 128.
  static constexpr int kGroupsPerUnit = kSize == 128 ? 1 : 2;

  static TRIVET_DEVICE void run(const T& t, const float* queries, float factor, const Cache& cache, int begin,
                                int last, const Results& results) {
    MmaKeyLoop loop(t, begin, last);
    loop.set_query(queries + loop.quad_ % Results::kQueries * kSize, factor);
    // Aligned, so that a tile lies in one page.
    const int start = begin / kTile * kTile + t.id() / 32 * kTile;
    const auto take_tiles = [&](const Cache& typed) {
#pragma unroll 1
      for (int first = start; first <= last; first += kResults * kTile) loop.step(typed, first);
    };
    // An F16 cache, the usual one, gets a loop without branches.
    if (cache.is_f16()) {
      take_tiles(cache.assuming_f16());
    } else {
      take_tiles(cache);
    }
    loop.store(results, t.id() / 32);
  }

 private:
  static constexpr int kTile = 16;
  static constexpr int kKeyPieces = kSize / 32;
  static constexpr int kValuePieces = kSize / 64;

  /// For positions `quad` and `quad + 8` of a tile, every fourth piece.
  using Keys = std::array<std::array<Words4, kKeyPieces>, 2>;
  /// For the lane's four positions, every eighth piece.
  using Values = std::array<std::array<Words4, kValuePieces>, 4>;
  using Scores = std::array<float, 4>;

  TRIVET_DEVICE MmaKeyLoop(const T& t, int begin, int last)
      : t_(t), begin_(begin), last_(last), quad_(t.id() % 32 / 4), lane_(t.id() % 4) {}

  /// Scales the query to a largest magnitude of 1, so that it cannot overflow F16.
  TRIVET_DEVICE void set_query(const float* query, float factor) {
    std::array<kernels::Floats8, kKeyPieces> pieces;
    kernels::AbsMax abs_max;
#pragma unroll
    for (int i = 0; i < kKeyPieces; ++i) {
      pieces[i] = kernels::load_eight(query, 8 * (4 * i + lane_), kSize);
#pragma unroll
      for (const float value : pieces[i]) abs_max.add(value);
    }
    abs_max.share<4>(t_);
#pragma unroll
    for (int i = 0; i < kKeyPieces; ++i) query_[i] = kernels::pack_f16<T>(pieces[i], abs_max.factor_to<T>(1));
    factor_ = abs_max.value() * factor;
  }

  TRIVET_DEVICE int own_position(int first, int i) const { return first + i / 2 * 8 + 2 * lane_ + i % 2; }

  /// A position outside the range reads the nearest one inside, and is masked.
  TRIVET_DEVICE int inside(int position) const { return std::min(std::max(position, begin_), last_); }

  TRIVET_DEVICE void step(const Cache& cache, int first) {
    const int page = cache.page_of(first);
    Keys keys;
    Values values;
#pragma unroll
    for (int i = 0; i < 2 * kKeyPieces; ++i)
      keys[i % 2][i / 2] = cache.keys.load(page, inside(first + i % 2 * 8 + quad_), i / 2 * 4 + lane_);
#pragma unroll
    for (int i = 0; i < 4 * kValuePieces; ++i)
      values[i % 4][i / 4] = cache.values.load(page, inside(own_position(first, i % 4)), i / 4 * 8 + quad_);

    Scores scores = multiply_keys(cache, keys);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int position = own_position(first, i);
      scores[i] = position == inside(position) ? scores[i] * factor_ : -INFINITY;
    }
    multiply_values(cache, values, to_weights(scores));
  }

  /// The upper rows of a query's fragment meet the first half of a key's piece, and the lower rows the
  /// second.
  TRIVET_DEVICE Scores multiply_keys(const Cache& cache, const Keys& keys) const {
    std::array<Sums, 2> upper{};
    std::array<Sums, 2> lower{};
#pragma unroll
    for (int i = 0; i < 2 * kKeyPieces; ++i) {
      const Words4& query = query_[i / 2];
      const Fragment fragment{query[0], query[2], query[1], query[3]};
      const Words4 key = cache.keys.pack_f16(keys[i % 2][i / 2]);
      mma(upper[i % 2], fragment, key[0], key[1]);
      mma(lower[i % 2], fragment, key[2], key[3]);
    }
    Scores scores;
#pragma unroll
    for (int i = 0; i < 4; ++i) scores[i] = upper[i / 2][i % 2] + lower[i / 2][2 + i % 2];
    return scores;
  }

  /// Gives softmax weights as F16, and brings the sums to the new maximum.
  TRIVET_DEVICE kernels::Words2 to_weights(Scores scores) {
    float maximum = maximum_;
#pragma unroll
    for (const float score : scores) maximum = fmaxf(maximum, score);
    maximum = kernels::max_lanes<4>(t_, maximum);
    const float shrink = T::exp2(maximum_ - maximum);
    maximum_ = maximum;
    total_ *= shrink;
#pragma unroll
    for (float& score : scores) {
      score = T::exp2(score - maximum);
      total_ += score;
    }
    const std::array shrinks{__shfl_sync(~0U, shrink, 8 * lane_), __shfl_sync(~0U, shrink, 8 * lane_ + 4)};
#pragma unroll
    for (int i = 0; i < kSize / 4; ++i) outputs_[i / 4][i % 4] *= shrinks[i % 2];
    return {{T::pack_f16(scores[0], scores[1]), T::pack_f16(scores[2], scores[3])}};
  }

  TRIVET_DEVICE void multiply_values(const Cache& cache, const Values& values,
                                     const kernels::Words2& weights) {
    constexpr uint32_t kLows = 0x5410;
    constexpr uint32_t kHighs = 0x7632;
#pragma unroll
    for (int piece = 0; piece < kValuePieces; ++piece) {
      std::array<Words4, 4> v;
#pragma unroll
      for (int i = 0; i < 4; ++i) v[i] = cache.values.pack_f16(values[i][piece]);
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const Fragment fragment{__byte_perm(v[0][w], v[1][w], kLows), __byte_perm(v[0][w], v[1][w], kHighs),
                                __byte_perm(v[2][w], v[3][w], kLows), __byte_perm(v[2][w], v[3][w], kHighs)};
        mma(outputs_[4 * piece + w], fragment, weights[0], weights[1]);
      }
    }
  }

  TRIVET_DEVICE void store(const Results& results, int index) const {
    const float total = kernels::sum_lanes<4>(t_, total_);
    if (lane_ == 0 && quad_ < Results::kQueries)
      results.maximum_and_total(index, quad_) = {{maximum_, total}};
    if (2 * lane_ >= Results::kQueries) return;
#pragma unroll
    for (int i = 0; i < kSize / 16; ++i) {
      const int query = i % 2;
      const Sums& low = outputs_[i - query];
      const Sums& high = outputs_[i - query + 1];
      results.outputs(index, 2 * lane_ + query, i / 4 * 64 + 8 * quad_ + i / 2 % 2 * 4) = {
          {low[query], low[2 + query], high[query], high[2 + query]}};
    }
  }

  T t_;
  int begin_;
  int last_;
  int quad_;
  int lane_;  ///< within the quad
  std::array<Words4, kKeyPieces> query_;
  float factor_ = 0;  ///< turns a dot product with the rounded query into a base-2 exponent
  float maximum_ = kernels::kNoScore;
  float total_ = 0;  ///< this lane's share
  std::array<Sums, kSize / 16> outputs_{};
};

template <class, int kSize>
using MmaKeyLoopFor = MmaKeyLoop<kSize>;

}  // namespace

void mma_decode(kernels::Queue& queue, const AttentionOp& op, const kernels::Workspace& workspace) {
  kernels::decode_attention<CudaThread, MmaKeyLoopFor>(queue, op, workspace);
}

}  // namespace trivet::cuda
