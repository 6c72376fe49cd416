// ChooseEntriesOp: one kernel scores the blocks, and another picks the best without sorting them.
#pragma once

#include "kernels/compressed/quads.h"
#include "kernels/ranking.h"

namespace trivet::kernels::compressed {

/// The op, and the first of the tokens whose scores the scratch memory holds in this round.
struct IndexRound {
  ChooseEntriesOp op;
  int first_token;

  constexpr float* scores(int row) const { return row_at(op.scores, row, op.most_entries); }
  constexpr int visible(int row) const { return op.keys.count(op.batch.positions[first_token + row] + 1); }
};

/// The grid is (tokens, splits). Neighbouring lanes take the same keys, and divide the heads among them.
/// The work is that of kHeads heads, however few the op has.
template <Thread T, int kHeads>
struct ScoreBlocks : IndexRound {
  using Tile = DotTile<T>;
  static constexpr int kThreads = 256;
  static constexpr int kSharers = kHeads / Tile::kQueries;
  static constexpr int kKeys = kThreads / kSharers * Tile::kEntries;

  int splits;

  /// The padding puts neighbouring heads in different banks.
  constexpr int head_stride() const { return op.keys.size + 4; }
  constexpr size_t local_bytes() const { return sizeof(float) * kHeads * (1 + head_stride()); }

  static void launch(Queue& queue, const IndexRound& round, int rows) {
    const ScoreBlocks score{
        round, std::min(ceil_div(2 * queue.resident_groups, rows), ceil_div(round.op.most_entries, kKeys))};
    T::launch(queue, score, {rows, score.splits}, score.local_bytes());
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().x;
    const int keys = visible(row);
    if (keys <= op.count || t.group().y * kKeys >= keys) return;
    auto* weights = reinterpret_cast<float*>(t.local());
    float* queries = weights + kHeads;
    stage_heads(t, first_token + row, weights, queries);

    const int sequence = op.batch.sequence_of[first_token + row];
    const int lane = t.id() % kSharers;
    for (int first = t.group().y * kKeys; first < keys; first += splits * kKeys) {
      const int own = first + t.id() / kSharers * Tile::kEntries;
      Tile tile;
#pragma unroll
      for (int i = 0; i < Tile::kEntries; ++i)
        tile.entries[i] = op.keys.at(op.batch, sequence, std::min(own + i, keys - 1));
      tile.multiply(queries + lane * head_stride(), kSharers * head_stride(), 0, 1, op.keys.size / 4);
#pragma unroll
      for (int i = 0; i < Tile::kEntries; ++i) {
        float score = 0;
#pragma unroll
        for (int query = 0; query < Tile::kQueries; ++query)
          score = T::fma(weights[lane + query * kSharers], std::max(tile.sums[i][query], 0.0F), score);
        score = sum_lanes<kSharers>(t, score);
        if (lane == 0 && own + i < keys) scores(row)[own + i] = score;
      }
    }
  }

 private:
  /// Heads that the model lacks are zero.
  TRIVET_DEVICE void stage_heads(const T& t, int token, float* weights, float* queries) const {
    const int quads = op.keys.size / 4;
    const float* given = row_at(op.queries, token, op.heads * op.keys.size);
    if (t.id() < kHeads) weights[t.id()] = t.id() < op.heads ? op.head_weight(token, t.id()) : 0.0F;
#pragma unroll 4
    for (int i = t.id(); i < kHeads * quads; i += kThreads) {
      const Floats4 values = i < op.heads * quads ? quad_at(given, i) : Floats4{};
      quad_at(queries + i / quads * head_stride(), i % quads) =
          rotated<T>(values, i % quads, op.keys.size, op.rope, op.batch.positions[token]);
    }
    t.barrier();
  }
};

/// A work-group for each token. A radix select finds the lowest score to keep, four bits at a time.
template <Thread T>
struct KeepBestBlocks : IndexRound {
  static constexpr int kDigitBits = 4;
  static constexpr int kDigits = 1 << kDigitBits;
  static constexpr int kThreads = kDigits * kLaneGroupSize;

  struct Local {
    std::array<std::array<int, kThreads>, kDigits> counts;
    std::array<int, kDigits> totals;
  };

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().x;
    const int keys = visible(row);
    int32_t* chosen = row_at(op.chosen, first_token + row, op.count);
    if (keys <= op.count) {
      for (int i = t.id(); i < keys; i += kThreads) chosen[i] = i;
      return;
    }
    Cutoff cutoff{0, op.count};
    for (int shift = 32 - kDigitBits; shift >= 0; shift -= kDigitBits)
      refine(t, scores(row), keys, shift, cutoff);
    list(t, scores(row), keys, cutoff, chosen);
  }

 private:
  /// Scores above `order` are kept, and the first `ties` that equal it in the digits found so far.
  struct Cutoff {
    uint32_t order;
    int ties;
  };

  static constexpr uint32_t order_of(float score) { return rank_key(score, 0) >> 32; }

  static TRIVET_DEVICE void refine(const T& t, const float* scores, int keys, int shift, Cutoff& cutoff) {
    auto& [counts, totals] = element<Local>(t.local(), 0);
#pragma unroll
    for (int digit = 0; digit < kDigits; ++digit) counts[digit][t.id()] = 0;
#pragma unroll 4
    for (int i = t.id(); i < keys; i += kThreads) {
      const uint32_t digit = (order_of(scores[i]) ^ cutoff.order) >> shift;
      if (digit < kDigits) ++counts[digit][t.id()];
    }
    t.barrier();
    int total = 0;
#pragma unroll
    for (int i = 0; i < kThreads; i += kLaneGroupSize)
      total += counts[t.id() / kLaneGroupSize][i + t.id() % kLaneGroupSize];
    total = sum_lanes<kLaneGroupSize>(t, total);
    if (t.id() % kLaneGroupSize == 0) totals[t.id() / kLaneGroupSize] = total;
    t.barrier();
    uint32_t digit = kDigits - 1;
    while (digit > 0 && totals[digit] < cutoff.ties) cutoff.ties -= totals[digit--];
    cutoff.order |= digit << shift;
  }

  /// Writes the chosen indices in rising order. Each thread scans a range of the scores, and writes after the
  /// threads before it.
  static TRIVET_DEVICE void list(const T& t, const float* scores, int keys, const Cutoff& cutoff,
                                 int32_t* chosen) {
    const int first = t.id() * ceil_div(keys, kThreads);
    const int end = std::min(first + ceil_div(keys, kThreads), keys);
    int above = 0;
    int equal = 0;
    for (int i = first; i < end; ++i) {
      above += order_of(scores[i]) > cutoff.order ? 1 : 0;
      equal += order_of(scores[i]) == cutoff.order ? 1 : 0;
    }
    auto& counts = element<Local>(t.local(), 0).counts;
    counts[0][t.id()] = above;
    counts[1][t.id()] = equal;
    t.barrier();
    above = equal = 0;
#pragma unroll 8
    for (int thread = 0; thread < t.id(); ++thread) {
      above += counts[0][thread];
      equal += counts[1][thread];
    }
    int32_t* next = chosen + above + std::min(equal, cutoff.ties);
    for (int i = first; i < end; ++i) {
      const uint32_t order = order_of(scores[i]);
      if (order > cutoff.order || (order == cutoff.order && equal++ < cutoff.ties)) *next++ = i;
    }
  }
};

template <Thread T>
void choose_entries(Queue& queue, const ChooseEntriesOp& op) {
  for (int first = 0; first < op.batch.tokens; first += op.score_rows) {
    const IndexRound round{op, first};
    const int rows = std::min(op.score_rows, op.batch.tokens - first);
    if (op.heads <= DotTile<T>::kQueries) {
      ScoreBlocks<T, DotTile<T>::kQueries>::launch(queue, round, rows);
    } else {
      ScoreBlocks<T, ChooseEntriesOp::kMaxHeads>::launch(queue, round, rows);
    }
    T::launch(queue, KeepBestBlocks<T>{round}, {rows}, sizeof(typename KeepBestBlocks<T>::Local));
  }
}

}  // namespace trivet::kernels::compressed
