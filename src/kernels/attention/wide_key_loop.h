// The inner loop of attention for decode, for wide heads.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/attention/cache.h"
#include "kernels/attention/partials.h"
#include "kernels/reduce.h"
#include "kernels/vectors.h"

namespace trivet::kernels {

struct NoMoreTerms {
  constexpr void operator()(int /*page*/, int /*position*/, int /*lane*/, float* /*dots*/) const {}
};

/// A key loop, as key_loop.h describes it, that takes a tile of positions in two passes. In the first, lane
/// groups multiply keys by the queries, which stay in local memory, and leave the scores there. In the
/// second, a thread sums one piece of the values, so its registers do not grow with the head.
template <Thread T, int kSize>
class WideKeyLoop {
  static constexpr int kPieces = kSize / 8;

 public:
  static constexpr int kThreads = 256;
  static constexpr int kResults = kThreads / kPieces;
  static constexpr int kGroupsPerUnit = 2;

  /// Each of a position's eight lanes calls add_terms(page, position, lane, its dot product for each query).
  template <class Terms = NoMoreTerms>
  static TRIVET_DEVICE void run(const T& t, const float* queries, float factor,
                                const SequenceCache<T, kSize>& cache, int begin, int last,
                                const Partials<T, kSize>& results, const Terms& add_terms = {}) {
    // The results are written only after the last tile.
    auto* scores = reinterpret_cast<PerQuery*>(results.memory);
    WideKeyLoop sums;
#pragma unroll 1
    for (int first = begin; first <= last; first += kTile) {
      const Tile tile{cache, first, last - first < kTile ? last - first + 1 : kTile, scores};
      score(t, queries, factor, tile, add_terms);
      t.local_barrier();
#pragma unroll 1
      for (int at = t.id() / kPieces * kValues; at < tile.count; at += kResults * kValues)
        sums.add_values(tile, at, t.id() % kPieces);
      t.local_barrier();
    }
    sums.store(results, t.id() / kPieces, t.id() % kPieces);
  }

 private:
  static constexpr int kQueries = Partials<T, kSize>::kQueries;
  static constexpr int kLaneGroup = 8;
  /// The positions that a lane takes at once, in the first pass and in the second.
  static constexpr int kKeys = std::clamp(T::kLoadRegisters / 8, 1, 4);
  static constexpr int kValues = 2 * kKeys;
  static constexpr int kTile = kThreads / kLaneGroup * kKeys;
  using PerQuery = Pack<float, kQueries>;

  struct Tile {
    SequenceCache<T, kSize> cache;
    int first;
    int count;
    PerQuery* scores;

    /// An offset past the end repeats the last position.
    TRIVET_DEVICE int position(int offset) const { return first + (offset < count ? offset : count - 1); }

    TRIVET_DEVICE float score(int offset, int query) const {
      const float stored = scores[offset][query];
      return offset < count ? stored : -std::numeric_limits<float>::infinity();
    }
  };

  TRIVET_DEVICE WideKeyLoop() {
#pragma unroll
    for (float& maximum : maxima_) maximum = kNoScore;
  }

  template <class Terms>
  static TRIVET_DEVICE void score(const T& t, const float* queries, float factor, const Tile& tile,
                                  const Terms& add_terms) {
    if (t.id() / T::kLanes * (T::kLanes / kLaneGroup) * kKeys >= tile.count) return;
    const int offset = t.id() / kLaneGroup * kKeys;
    std::array<int, kKeys> pages;
#pragma unroll
    for (int key = 0; key < kKeys; ++key) pages[key] = tile.cache.page_of(tile.position(offset + key));

    std::array<float, kKeys * kQueries> dots{};
#pragma unroll
    for (int key = 0; key < kKeys; ++key)
      add_terms(pages[key], tile.position(offset + key), t.id() % kLaneGroup, &dots[key * kQueries]);
#pragma unroll 1
    for (int piece = t.id() % kLaneGroup; piece < kPieces; piece += 2 * kLaneGroup) {
      std::array<Words4, 2 * kKeys> loaded;
#pragma unroll
      for (int i = 0; i < 2 * kKeys; ++i) {
        loaded[i] = tile.cache.keys.load(pages[i % kKeys], tile.position(offset + i % kKeys),
                                         piece + i / kKeys * kLaneGroup);
      }
#pragma unroll
      for (int i = 0; i < 2 * kKeys; ++i) {
        const Floats8 key = tile.cache.keys.to_floats(loaded[i]);
#pragma unroll
        for (int query = 0; query < kQueries; ++query) {
          const float* own = queries + query * kSize + 8 * (piece + i / kKeys * kLaneGroup);
          float& dot = dots[i % kKeys * kQueries + query];
          dot = add_dot<T>(dot, load_eight(own, 0, 8), key);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kKeys * kQueries; ++i) {
      const float dot = sum_lanes<kLaneGroup>(t, dots[i]);
      if (t.id() % kLaneGroup == 0) tile.scores[offset + i / kQueries][i % kQueries] = dot * factor;
    }
  }

  /// Adds one piece of kValues positions, with an online softmax.
  TRIVET_DEVICE void add_values(const Tile& tile, int offset, int piece) {
    std::array<Words4, kValues> loaded;
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      const int position = tile.position(offset + i);
      loaded[i] = tile.cache.values.load(tile.cache.page_of(position), position, piece);
    }
#pragma unroll
    for (int query = 0; query < kQueries; ++query) {
      float maximum = maxima_[query];
#pragma unroll
      for (int i = 0; i < kValues; ++i) maximum = T::max(maximum, tile.score(offset + i, query));
      const float shrink = T::exp2(maxima_[query] - maximum);
      maxima_[query] = maximum;
      totals_[query] *= shrink;
#pragma unroll
      for (float& output : outputs_[query]) output *= shrink;
    }
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      const Floats8 values = tile.cache.values.to_floats(loaded[i]);
#pragma unroll
      for (int query = 0; query < kQueries; ++query) {
        const float weight = T::exp2(tile.score(offset + i, query) - maxima_[query]);
        totals_[query] += weight;
#pragma unroll
        for (int j = 0; j < 8; ++j) outputs_[query][j] = T::fma(weight, values[j], outputs_[query][j]);
      }
    }
  }

  TRIVET_DEVICE void store(const Partials<T, kSize>& results, int index, int piece) const {
#pragma unroll
    for (int query = 0; query < kQueries; ++query) {
      const Floats8& sums = outputs_[query];
      results.outputs(index, query, 8 * piece) = {{sums[0], sums[1], sums[2], sums[3]}};
      results.outputs(index, query, 8 * piece + 4) = {{sums[4], sums[5], sums[6], sums[7]}};
      if (piece == 0) results.maximum_and_total(index, query) = {{maxima_[query], totals_[query]}};
    }
  }

  std::array<Floats8, kQueries> outputs_{};
  std::array<float, kQueries> maxima_;
  std::array<float, kQueries> totals_{};
};

}  // namespace trivet::kernels
