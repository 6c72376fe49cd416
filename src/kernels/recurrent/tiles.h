// Cuts sequences into tiles of tokens, where only the device knows their lengths.
#pragma once

#include "kernels/thread.h"
#include "ops/recurrent_runs.h"

namespace trivet::kernels {

struct TimeTile {
  Run run;
  int first = 0;   ///< within the run
  int tokens = 0;  ///< 0 or less for a spare tile, and for padding
};

/// Sequence s has the tiles from start / size + s on. That leaves each enough, and at most two to spare.
struct TimeTiles {
  int size = 1;

  constexpr int count(const Runs& runs) const { return runs.tokens / size + runs.sequences; }
  constexpr int first_of(const Runs& runs, int sequence) const {
    return start_of(runs, sequence) / size + sequence;
  }

  template <class Op>
  TRIVET_DEVICE TimeTile find(const Op& op, int tile) const {
    int low = tile > op.runs.tokens / size ? tile - op.runs.tokens / size : 0;
    for (int high = tile < op.runs.sequences ? tile + 1 : op.runs.sequences; high - low > 1;) {
      const int middle = (low + high) / 2;
      // The same as first_of(middle) <= tile, without its division.
      if (start_of(op.runs, middle) < int64_t{tile - middle + 1} * size) {
        low = middle;
      } else {
        high = middle;
      }
    }
    const int first = (tile - first_of(op.runs, low)) * size;
    const Run run = run_of(op, low);
    const int rest = run.padding || first < 0 ? 0 : run.tokens - first;
    return {run, first, rest < size ? rest : size};
  }
};

}  // namespace trivet::kernels
