// How latent attention divides a sequence among work-groups, and merges their results.
//
// A row is one head of one token: row token * heads + head of the queries and of the output.
#pragma once

#include "kernels/attention/partials.h"
#include "kernels/attention/query_tile.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

/// The tokens of a run, both ends included.
struct RunTokens {
  int first;
  int last;
};

/// A single token may have been cut from a batch, whose `run_starts` then no longer apply.
constexpr RunTokens tokens_of(const RaggedBatch& batch, int sequence) {
  if (batch.tokens == 1) return {0, 0};
  return {batch.run_starts[sequence], batch.run_starts[sequence + 1] - 1};
}

/// The positions that the tokens from `first` to `last` of one run see between them.
constexpr VisibleRange seen_by(const AttentionOp& op, int first, int last) {
  return {op.first_visible(op.batch.positions[first]), op.batch.last_visible_to(last)};
}

/// With a type that is known at compile time.
template <Thread T>
TRIVET_DEVICE CacheHead<T, kMaxLatentKeySize> latent_keys(const AttentionOp& op) {
  return {{op.keys.pages, TensorType::F16}, 1, 0};
}

/// A sequence has one KV head, so only splits of its positions can fill the device in decode. How many have
/// work is decided from the positions, so one recording serves every length.
template <Thread T>
struct LatentSplits {
  using Results = Partials<T, kMaxHeadSize>;

  float* partials;
  int count;

  /// For a launch that has `groups` work-groups without splits, on a device that runs `resident` at once.
  static LatentSplits plan(const AttentionOp& op, const Workspace& workspace, int groups, int resident) {
    constexpr int kMostSplits = 128;
    const size_t bytes_each =
        sizeof(float) * Results::kFloats * ceil_div(op.batch.tokens * op.heads, Results::kQueries);
    const auto fitting = static_cast<int>(Workspace::kPartialBytes / bytes_each);
    return {reinterpret_cast<float*>(workspace.partials),
            std::max(1, std::min({resident / groups, fitting, kMostSplits}))};
  }

  /// Split i of a run has `length` positions from first + i * length.
  struct Cut {
    int first;
    int length;

    constexpr int split_of(int position) const { return (position - first) / length; }

    /// What a split has of a range. It may be empty.
    constexpr VisibleRange part_of(const VisibleRange& range, int split) const {
      const int begin = first + split * length;
      return {std::max(+range.first, begin), std::min(+range.last, begin + length - 1)};
    }
  };

  TRIVET_DEVICE Cut cut(const AttentionOp& op, int sequence) const {
    // A shorter split would write more bytes of partial results than it reads of the cache.
    constexpr int kShortest = 64;
    const RunTokens run = tokens_of(op.batch, sequence);
    const VisibleRange all = seen_by(op, run.first, run.last);
    return {all.first,
            std::max(int{kShortest}, round_up(ceil_div(all.last + 1 - all.first, count), kPageTokens))};
  }

  /// The partial results, from `split` on, among which the row is query `row % Results::kQueries`.
  TRIVET_DEVICE Results results(int row, int split) const {
    return {partials + (row / Results::kQueries * count + split) * Results::kFloats};
  }

  /// Where a split's sums for a row go, and what multiplies them.
  struct Target {
    float* values;
    float factor;
  };

  /// With one split, that is the op's output. One of the row's threads `leads`, and stores what a merge
  /// needs.
  TRIVET_DEVICE Target target(const AttentionOp& op, int row, int split, float maximum, float total,
                              bool leads) const {
    if (count == 1) return {row_at(op.out, row, op.value_size), 1.0F / (total * kCacheScale)};
    const Results own = results(row, split);
    if (leads) own.maximum_and_total(0, row % Results::kQueries) = {{maximum, total}};
    return {&own.outputs(0, row % Results::kQueries, 0)[0], 1.0F};
  }
};

TRIVET_DEVICE void store_scaled(float* to, const Floats4& sums, float factor) {
  *reinterpret_cast<Floats4*>(to) = {
      {sums[0] * factor, sums[1] * factor, sums[2] * factor, sums[3] * factor}};
}

/// A work-group for each row. Left to the last split to finish, as in DecodeAttention, one work-group would
/// read the results of all heads.
template <Thread T>
struct MergeLatents {
  static constexpr int kThreads = kMaxHeadSize / 4;
  static constexpr bool kOverlapsPrevious = true;

  AttentionOp op;
  LatentSplits<T> splits;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().x;
    const int token = row / op.heads;
    const int column = 4 * t.id();
    const VisibleRange seen = seen_by(op, token, token);
    const auto cut = splits.cut(op, op.batch.sequence_of[token]);
    t.wait_for_previous();
    if (op.batch.positions[token] < 0 || column >= op.value_size) return;
    const int first = cut.split_of(seen.first);
    const PartialSoftmax merged =
        splits.results(row, first)
            .template merge<T::kLoadRegisters / 4>(cut.split_of(seen.last) + 1 - first,
                                                   row % LatentSplits<T>::Results::kQueries, column);
    store_scaled(row_at(op.out, row, op.value_size) + column, merged.outputs,
                 1.0F / (merged.total * kCacheScale));
  }
};

template <Thread T>
void merge_latents(Queue& queue, const AttentionOp& op, const LatentSplits<T>& splits) {
  if (splits.count > 1) T::launch(queue, MergeLatents<T>{op, splits}, {op.batch.tokens * op.heads}, 0);
}

}  // namespace trivet::kernels
