// The portable inner loop of attention for decode.
#pragma once

#include "kernels/attention/partials.h"

namespace trivet::kernels {

struct EveryPosition {
  constexpr int operator()(int index) const { return index; }
};

/// A key loop takes a work-group through the positions from `begin` to `last`, for the queries in local
/// memory, and leaves kResults partial results. In this one, each lane group leaves one.
template <Thread T, int kSize>
struct PortableKeyLoop {
  using State = LaneGroupAttention<T, kSize>;
  static constexpr int kThreads = kSize > 128 ? 128 : 256;
  static constexpr int kResults = kThreads / State::kLanes;
  static constexpr int kGroupsPerUnit = 2;

  template <class Locate = EveryPosition>
  static TRIVET_DEVICE void run(const T& t, const float* queries, float factor,
                                const SequenceCache<T, kSize>& cache, int begin, int last,
                                const Partials<T, kSize>& results, const Locate& locate = {}) {
    const int index = t.id() / State::kLanes;
    State state;
#pragma unroll
    for (int query = 0; query < State::kQueries; ++query)
      state.set_query(t, query, queries + query * kSize, kSize, factor);

    const int sub_group_offset = t.id() / T::kLanes * (T::kLanes / State::kLanes) * State::kKeys;
    for (int first = begin; first + sub_group_offset <= last; first += kResults * State::kKeys) {
      state.step(
          t, cache, first + index * State::kKeys, last, [&](int, int position) { return position <= last; },
          locate);
    }

#pragma unroll
    for (int query = 0; query < State::kQueries; ++query) {
#pragma unroll
      for (int i = 0; i < 2 * State::kPieces; ++i) {
        const Floats8& values = state.outputs[query][i / 2];
        const int at = i % 2 * 4;
        results.outputs(index, query, 8 * State::piece(t, i / 2) + at) = {
            {values[at], values[at + 1], values[at + 2], values[at + 3]}};
      }
      if (t.id() % State::kLanes == 0)
        results.maximum_and_total(index, query) = {{state.maxima[query], state.totals[query]}};
    }
  }
};

}  // namespace trivet::kernels
