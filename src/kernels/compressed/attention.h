// CompressedAttentionOp. Every token has a list of entries of its own, so a work-group takes one token and
// several heads, for which it reads each entry once as a key and once as a value.
#pragma once

#include "kernels/compressed/window.h"

namespace trivet::kernels::compressed {

/// The op, and the number of work-groups among which a token's tiles of entries are divided.
template <Thread T>
struct SplitAttention {
  static constexpr int kThreads = kQuadThreads;
  static constexpr int kHeads = CompressedAttentionOp::kHeadsPerGroup;
  /// The lanes that share a dot product.
  static constexpr int kSharers = 8;
  static constexpr int kTile = kThreads / kSharers * DotTile<T>::kEntries;
  static constexpr int kMaxSplits = 32;

  CompressedAttentionOp op;
  int splits;

  /// How many splits have work. Padding has one, which writes its zeros.
  constexpr int busy_splits(int entries) const { return std::clamp(ceil_div(entries, kTile), 1, splits); }

  constexpr float* partial(int token, int head, int split) const {
    return row_at(op.partials, (token * op.heads + head) * splits + split, op.partial_floats());
  }

  TRIVET_DEVICE void finish(int token, int head, int quad, const Floats4& sum, float total) const {
    quad_at(op.out_at(token, head), quad) =
        rotated<T>(times(sum, T::divide(1, total)), quad, op.size, op.rope, -op.batch.positions[token]);
  }
};

/// The grid is (tokens * groups of heads, splits). A lane group keeps the softmax of each head.
template <Thread T>
struct Attend : SplitAttention<T> {
  using Base = SplitAttention<T>;
  using Base::kHeads;
  using Base::kSharers;
  using Base::kTile;
  using Base::op;
  static_assert(kHeads == DotTile<T>::kQueries && kHeads * kLaneGroupSize == Base::kThreads);
  static constexpr int kGroupsPerUnit = 4;

  struct alignas(16) Local {
    std::array<std::array<float, kMaxEntrySize>, kHeads> queries;
    std::array<std::array<float, kHeads>, kTile> weights;  ///< holds the scores until `weigh` converts them
    std::array<float, kHeads> shrinks;
    std::array<float, kHeads> totals;
    std::array<const uint16_t*, kTile> entries;
  };

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x / ceil_div(op.heads, kHeads);
    const int first_head = t.group().x % ceil_div(op.heads, kHeads) * kHeads;
    const int split = t.group().y;
    const SeenEntries seen(op, token);
    const int entries = seen.size();
    if (split >= this->busy_splits(entries)) return;
    auto& local = element<Local>(t.local(), 0);
    const int own_head = std::min(first_head + t.id() / kLaneGroupSize, op.heads - 1);
    stage_query(t, local, token, own_head);

    // The sink is in the first split's total alone.
    Softmax softmax{op.sinks[own_head] * kLog2E, split == 0 ? 1.0F : 0.0F};
    Sums sums{};
    for (int first = split * kTile; first < entries; first += this->splits * kTile) {
      const int count = std::min(int{kTile}, entries - first);
      if (t.id() < kTile) local.entries[t.id()] = seen[first + std::min(t.id(), count - 1)];
      t.barrier();
      score(t, local);
      t.barrier();
      weigh(t, local, count, softmax);
      t.barrier();
      if (4 * t.id() < op.size) add_values(t, local, count, sums);
      t.barrier();
    }
    store(t, local, token, first_head, softmax, sums);
  }

 private:
  using Sums = std::array<Floats4, kHeads>;

  struct Softmax {
    float largest;
    float total;
  };

  /// Stores the query, scaled so that its dot products are base-2 exponents.
  TRIVET_DEVICE void stage_query(const T& t, Local& local, int token, int head) const {
    const float* given = row_at(op.q, token * op.heads + head, op.size);
    float* query = local.queries[t.id() / kLaneGroupSize].data();
    float squares = 0;
#pragma unroll 8
    for (int quad = t.id() % kLaneGroupSize; 4 * quad < op.size; quad += kLaneGroupSize) {
      const Floats4 values = quad_at(query, quad) = quad_at(given, quad);
      squares = add_dot<T>(squares, values, values);
    }
    const float factor =
        op.scale * kLog2E * inverse_rms<T>(sum_lanes<kLaneGroupSize>(t, squares), op.size, op.norm.epsilon);
    for (int quad = t.id() % kLaneGroupSize; 4 * quad < op.size; quad += kLaneGroupSize) {
      quad_at(query, quad) =
          rotated<T>(times(quad_at(query, quad), factor), quad, op.size, op.rope, op.batch.positions[token]);
    }
  }

  TRIVET_DEVICE void score(const T& t, Local& local) const {
    constexpr int kEach = DotTile<T>::kEntries;
    const int first = t.id() / kSharers * kEach;
    DotTile<T> tile;
#pragma unroll
    for (int i = 0; i < kEach; ++i) tile.entries[i] = local.entries[first + i];
    tile.multiply(local.queries[0].data(), kMaxEntrySize, t.id() % kSharers, kSharers, op.size / 4);
#pragma unroll
    for (int i = 0; i < kEach * kHeads; ++i) {
      const float sum = sum_lanes<kSharers>(t, tile.sums[i / kHeads][i % kHeads]);
      if (t.id() % kSharers == 0) local.weights[first + i / kHeads][i % kHeads] = sum;
    }
  }

  /// Turns a tile's scores into weights, relative to the largest score so far.
  static TRIVET_DEVICE void weigh(const T& t, Local& local, int count, Softmax& softmax) {
    const int head = t.id() / kLaneGroupSize;
    float largest = softmax.largest;
    for (int i = t.id() % kLaneGroupSize; i < count; i += kLaneGroupSize)
      largest = std::max(largest, local.weights[i][head]);
    largest = max_lanes<kLaneGroupSize>(t, largest);
    float total = 0;
    for (int i = t.id() % kLaneGroupSize; i < count; i += kLaneGroupSize)
      total += local.weights[i][head] = T::exp2(local.weights[i][head] - largest);
    const float shrink = T::exp2(softmax.largest - largest);
    softmax = {largest, T::fma(softmax.total, shrink, sum_lanes<kLaneGroupSize>(t, total))};
    if (t.id() % kLaneGroupSize == 0) local.shrinks[head] = shrink;
  }

  static TRIVET_DEVICE void add_values(const T& t, const Local& local, int count, Sums& sums) {
#pragma unroll
    for (int head = 0; head < kHeads; ++head) sums[head] = times(sums[head], local.shrinks[head]);
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
      const Floats4 values = widen_f16<T>(quad_at(local.entries[i], t.id()));
#pragma unroll
      for (int quad = 0; quad < kHeads / 4; ++quad) {
        const Floats4 weights = quad_at(local.weights[i].data(), quad);
#pragma unroll
        for (int j = 0; j < 4; ++j) add_scaled<T>(sums[4 * quad + j], weights[j], values);
      }
    }
  }

  TRIVET_DEVICE void store(const T& t, Local& local, int token, int first_head, const Softmax& softmax,
                           const Sums& sums) const {
    const int lane_group = t.id() / kLaneGroupSize;
    const bool is_split = this->splits > 1;
    if (t.id() % kLaneGroupSize == 0 && first_head + lane_group < op.heads) {
      local.totals[lane_group] = softmax.total;
      if (is_split)
        quad_at(this->partial(token, first_head + lane_group, t.group().y),
                op.size / 4) = {{softmax.largest, softmax.total}};
    }
    t.barrier();
#pragma unroll
    for (int i = 0; i < kHeads; ++i) {
      if (4 * t.id() >= op.size || first_head + i >= op.heads) continue;
      if (is_split) {
        quad_at(this->partial(token, first_head + i, t.group().y), t.id()) = sums[i];
      } else {
        this->finish(token, first_head + i, t.id(), sums[i], local.totals[i]);
      }
    }
  }
};

/// The grid is (heads, tokens).
template <Thread T>
struct MergeSplits : SplitAttention<T> {
  using SplitAttention<T>::op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int head = t.group().x;
    const int token = t.group().y;
    if (4 * t.id() >= op.size) return;
    const int busy = this->busy_splits(SeenEntries(op, token).size());
    float largest = this->partial(token, head, 0)[op.size];
#pragma unroll 8
    for (int split = 1; split < busy; ++split)
      largest = std::max(largest, this->partial(token, head, split)[op.size]);
    Floats4 sum{};
    float total = 0;
#pragma unroll 8
    for (int split = 0; split < busy; ++split) {
      const float* part = this->partial(token, head, split);
      const float weight = T::exp2(part[op.size] - largest);
      total = T::fma(weight, part[op.size + 1], total);
      add_scaled<T>(sum, weight, quad_at(part, t.id()));
    }
    this->finish(token, head, t.id(), sum, total);
  }
};

template <Thread T>
void attention(Queue& queue, const CompressedAttentionOp& op) {
  using Split = SplitAttention<T>;
  const int tokens = op.batch.tokens;
  const int groups = tokens * ceil_div(op.heads, Split::kHeads);
  const Split split{op, std::clamp(CompressedAttentionOp::kSplitGroups / groups, 1, int{Split::kMaxSplits})};
  T::launch(queue, MakeOwnEntries<T>{op}, {tokens}, kEntryLocalBytes);
  T::launch(queue, Attend<T>{split}, {groups, split.splits}, sizeof(typename Attend<T>::Local));
  if (split.splits > 1) T::launch(queue, MergeSplits<T>{split}, {op.heads, tokens}, 0);
  if (op.batch.longest_run > 1) T::launch(queue, KeepRecentEntries<T>{op}, {tokens}, 0);
}

}  // namespace trivet::kernels::compressed
