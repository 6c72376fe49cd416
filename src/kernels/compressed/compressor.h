// CompressOp. A softmax is folded in token by token, so that an unfinished block needs three numbers for
// each channel, and not its tokens.
#pragma once

#include "kernels/compressed/quads.h"

namespace trivet::kernels::compressed {

/// Work-group i of a run finishes the run's ith entry, with four channels for each thread.
template <Thread T>
struct Compress {
  static constexpr int kThreads = kQuadThreads;

  CompressOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int sequence = t.group().y;
    const int token = op.batch.run_starts[sequence];
    const int start = op.batch.positions[token];
    if (start < 0) return;
    const Run run{sequence, token, start, start + op.batch.run_starts[sequence + 1] - token};
    const int entry = op.entries.count(run.start) + t.group().x;
    const int complete = op.entries.count(run.end);
    const bool has_quad = 4 * t.id() < op.entries.size;

    if (entry < complete) {
      const Floats4 mean = has_quad ? pool(t, run, entry).mean() : Floats4{};
      const Words2 f16s = make_entry(t, mean, op.entries.size, op.norm, op.rope, entry * op.entries.ratio);
      if (has_quad) quad_at(op.entries.at(op.batch, sequence, entry), t.id()) = f16s;
    }
    // The same thread reads and writes each part of the saved state, so there is no race.
    if (t.group().x < op.series && has_quad) {
      const int unfinished = complete + (entry + complete) % op.series;
      saved(t, run, unfinished) = pool(t, run, unfinished);
    }
  }

 private:
  struct Run {
    int sequence;
    int first_token;
    int start;
    int end;
  };

  struct Pool {
    Floats4 largest{{-1e38F, -1e38F, -1e38F, -1e38F}};
    Floats4 total{};
    Floats4 sum{};

    TRIVET_DEVICE void add(const Floats4& values, const Floats4& scores, const Floats4& bias) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float score = scores[i] + bias[i];
        const float top = std::max(score, largest[i]);
        const float shrink = T::exp2((largest[i] - top) * kLog2E);
        const float weight = T::exp2((score - top) * kLog2E);
        largest[i] = top;
        total[i] = T::fma(total[i], shrink, weight);
        sum[i] = T::fma(sum[i], shrink, weight * values[i]);
      }
    }

    TRIVET_DEVICE Floats4 mean() const {
      Floats4 means;
#pragma unroll
      for (int i = 0; i < 4; ++i) means[i] = T::divide(sum[i], total[i]);
      return means;
    }
  };

  TRIVET_DEVICE Pool& saved(const T& t, const Run& run, int entry) const {
    return reinterpret_cast<Pool*>(
        op.unfinished.of(op.batch, run.sequence))[op.series * t.id() + entry % op.series];
  }

  /// An entry's softmax state after the run: what was saved, plus the run's tokens.
  TRIVET_DEVICE Pool pool(const T& t, const Run& run, int entry) const {
    const int ratio = op.entries.ratio;
    const int width = op.series * op.entries.size;
    const int end = std::min(run.end, (entry + 1) * ratio);
    Pool result;
    if (op.start_of(entry) < run.start) result = saved(t, run, entry);
#pragma unroll 4
    for (int position = std::max(run.start, op.start_of(entry)); position < end; ++position) {
      const int token = run.first_token + position - run.start;
      const int quad = t.id() + (position < entry * ratio ? 0 : (width - op.entries.size) / 4);
      result.add(quad_at(row_at(op.values, token, width), quad),
                 quad_at(row_at(op.scores, token, width), quad),
                 quad_at(row_at(op.position_bias, position & (ratio - 1), width), quad));
    }
    return result;
  }
};

template <Thread T>
void compress(Queue& queue, const CompressOp& op) {
  const int groups = std::max(op.series, ceil_div(op.batch.longest_run, op.entries.ratio));
  T::launch(queue, Compress<T>{op}, {groups, op.batch.sequences}, kEntryLocalBytes);
}

}  // namespace trivet::kernels::compressed
