// One lane group's online softmax, in the portable attention kernel for decode.
#pragma once

#include "kernels/attention/cache.h"
#include "kernels/vectors.h"

namespace trivet::kernels {

/// How many query heads share a pass over the keys: four, or T::kDecodeQueries. If a narrow head gives each
/// lane several pieces of eight values, there are registers for that many times fewer.
template <Thread T, int kSize>
constexpr int decode_queries() {
  constexpr int kPieces = is_wide(kSize) ? 1 : ceil_div(kSize / 8, T::kLanes);
  if constexpr (requires { T::kDecodeQueries; }) return T::kDecodeQueries / kPieces;
  return 4 / kPieces;
}

/// A lane group divides the values of a head among its lanes, and attends with several queries at once, so
/// that a key is read once for all of them. The softmax is online: a running maximum, and sums relative to
/// it.
template <Thread T, int kSize>
struct LaneGroupAttention {
  static constexpr int kQueries = decode_queries<T, kSize>();
  static constexpr int kLanes = std::min(kSize / 8, T::kLanes);
  static constexpr int kPieces = kSize / 8 / kLanes;
  /// The positions that one step takes.
  static constexpr int kKeys = std::clamp(T::kLoadRegisters / (8 * kPieces), 1, 4);

  using Share = std::array<Floats8, kPieces>;

  std::array<Share, kQueries> queries;  ///< times score_factor
  std::array<Share, kQueries> outputs{};
  std::array<float, kQueries> maxima = no_scores(std::make_index_sequence<kQueries>{});
  std::array<float, kQueries> totals{};

  /// The piece of a head that this lane holds in `outputs[...][i]`.
  static TRIVET_DEVICE int piece(const T& t, int i) { return i * kLanes + t.id() % kLanes; }

  TRIVET_DEVICE void set_query(const T& t, int query, const float* head, int size, float factor) {
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      queries[query][i] = load_eight(head, 8 * piece(t, i), size);
#pragma unroll
      for (float& value : queries[query][i]) value *= factor;
    }
  }

  /// Takes kKeys positions from `first`, reading none past `last`. sees(query, position) is the mask.
  /// `locate` maps each of them to the position of the cache that it stands for.
  template <class Mask, class Locate>
  TRIVET_DEVICE void step(const T& t, const SequenceCache<T, kSize>& cache, int first, int last, Mask sees,
                          const Locate& locate) {
    std::array<std::array<Words4, kPieces>, kKeys> keys;
    std::array<std::array<Words4, kPieces>, kKeys> values;
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const int position = locate(std::min(first + key, last));
      const int page = cache.page_of(position);
#pragma unroll
      for (int i = 0; i < kPieces; ++i) {
        keys[key][i] = cache.keys.load(page, position, piece(t, i));
        values[key][i] = cache.values.load(page, position, piece(t, i));
      }
    }

    std::array<std::array<float, kKeys>, kQueries> weights;
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const Share share = widen(cache.keys, keys[key]);
#pragma unroll
      for (int query = 0; query < kQueries; ++query)
        weights[query][key] = sum_lanes<kLanes>(t, dot(queries[query], share));
    }
#pragma unroll
    for (int query = 0; query < kQueries; ++query) {
      to_weights(query, weights[query], [&](int key) { return sees(query, first + key); });
    }
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const Share share = widen(cache.values, values[key]);
#pragma unroll
      for (int query = 0; query < kQueries; ++query) {
#pragma unroll
        for (int i = 0; i < 8 * kPieces; ++i) {
          float& output = outputs[query][i / 8][i % 8];
          output = T::fma(weights[query][key], share[i / 8][i % 8], output);
        }
      }
    }
  }

 private:
  template <size_t... kEach>
  static constexpr std::array<float, kQueries> no_scores(std::index_sequence<kEach...> /*queries*/) {
    return {(void(kEach), kNoScore)...};
  }

  static TRIVET_DEVICE Share widen(const CacheHead<T, kSize>& head,
                                   const std::array<Words4, kPieces>& loaded) {
    Share share;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) share[i] = head.to_floats(loaded[i]);
    return share;
  }

  static TRIVET_DEVICE float dot(const Share& a, const Share& b) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kPieces; ++i) sum = add_dot<T>(sum, a[i], b[i]);
    return sum;
  }

  /// Turns scores into softmax weights, and brings the query's sums to the new maximum.
  template <class Mask>
  TRIVET_DEVICE void to_weights(int query, std::array<float, kKeys>& scores, Mask sees) {
    float maximum = maxima[query];
#pragma unroll
    for (int key = 0; key < kKeys; ++key) maximum = sees(key) ? std::max(maximum, scores[key]) : maximum;
    const float shrink = T::exp2(maxima[query] - maximum);
    maxima[query] = maximum;
    totals[query] *= shrink;
#pragma unroll
    for (int i = 0; i < 8 * kPieces; ++i) outputs[query][i / 8][i % 8] *= shrink;
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      scores[key] = sees(key) ? T::exp2(scores[key] - maximum) : 0.0F;
      totals[query] += scores[key];
    }
  }
};

}  // namespace trivet::kernels
