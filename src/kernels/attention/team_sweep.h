// The portable inner loop of attention for decode.
#pragma once

#include "kernels/attention/partials.h"

namespace trivet::kernels {

/// A sweep takes a work-group through the positions from `begin` to `last`, for the queries in local memory,
/// and leaves kResults partial results. In this one, each is a team's.
template <Thread T, int kSize>
struct TeamSweep {
  using OwnTeam = Team<T, kSize>;
  static constexpr int kThreads = kSize > 128 ? 128 : 256;
  static constexpr int kResults = kThreads / OwnTeam::kLanes;
  static constexpr int kGroupsPerUnit = 2;

  static TRIVET_DEVICE void run(const T& t, const float* queries, float factor,
                                const SequenceCache<T, kSize>& cache, int begin, int last,
                                const Partials<T, kSize>& results) {
    const int index = t.id() / OwnTeam::kLanes;
    OwnTeam team;
#pragma unroll
    for (int query = 0; query < OwnTeam::kQueries; ++query)
      team.set_query(t, query, queries + query * kSize, kSize, factor);

    const int sub_group_offset = t.id() / T::kLanes * (T::kLanes / OwnTeam::kLanes) * OwnTeam::kKeys;
    for (int first = begin; first + sub_group_offset <= last; first += kResults * OwnTeam::kKeys) {
      team.step(t, cache, first + index * OwnTeam::kKeys, last,
                [&](int, int position) { return position <= last; });
    }

#pragma unroll
    for (int query = 0; query < OwnTeam::kQueries; ++query) {
#pragma unroll
      for (int i = 0; i < 2 * OwnTeam::kPieces; ++i) {
        const Floats8& values = team.outputs[query][i / 2];
        const int at = i % 2 * 4;
        results.outputs(index, query, 8 * OwnTeam::piece(t, i / 2) + at) = {
            {values[at], values[at + 1], values[at + 2], values[at + 3]}};
      }
      if (t.id() % OwnTeam::kLanes == 0)
        results.maximum_and_total(index, query) = {{team.maxima[query], team.totals[query]}};
    }
  }
};

}  // namespace trivet::kernels
