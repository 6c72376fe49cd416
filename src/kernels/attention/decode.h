// Attention for decode: norm, rotation, the cache's new entry and softmax in one launch.
#pragma once

#include "kernels/attention/key_loop.h"
#include "kernels/attention/result.h"
#include "kernels/attention/rope.h"
#include "kernels/attention/wide_key_loop.h"
#include "kernels/workspace.h"

namespace trivet::kernels {

/// The grid is (head groups, splits, tokens). A head group is up to four query heads of one KV head. A long
/// sequence is split among work-groups (flash decoding), and the last of them to finish merges their results.
/// How many splits have work is decided here, from the position, so one recording serves every length.
///
/// Where runs are longer than one token, PrepareHeads has stored them, and `op` has no k, v, norm, RoPE or
/// temperature left.
///
/// With `kSparse`, the splits divide the token's list of SparsePositions, and their bounds are indices in it.
template <Thread T, int kSize, class KeyLoop = PortableKeyLoop<T, kSize>, bool kSparse = false>
struct DecodeAttention {
  using Results = Partials<T, kSize>;
  static constexpr int kQueries = Results::kQueries;
  static constexpr int kThreads = KeyLoop::kThreads;
  /// A shorter split would save less time than merging it costs.
  static constexpr int kShortestSplit = 128;
  static constexpr int kHeadFloats = (kQueries + 2) * kSize;
  static constexpr int kLocalBytes = sizeof(float) * (kHeadFloats + KeyLoop::kResults * Results::kFloats + 1);
  static constexpr bool kOverlapsPrevious = true;
  static constexpr int kGroupsPerUnit = KeyLoop::kGroupsPerUnit;

  AttentionOp op;
  Workspace workspace;
  int splits;

  static constexpr int head_groups_per_kv_head(const AttentionOp& op) {
    return ceil_div(op.heads / op.kv_heads, kQueries);
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const HeadGroup head_group = head_group_of(t);
    const int position = op.batch.positions[head_group.token];
    if (position < 0) {
      t.wait_for_previous();
      if (t.group().y == 0)
        for_each_four(t, head_group, [&](int query, int column) { write(head_group, query, column, {}); });
      return;
    }
    const int final_position = last_of_token(head_group.token);
    const int rope_position = op.batch.rope_position_of(head_group.token);
    const int first = op.first_visible(position);
    const int span =
        std::max(int{kShortestSplit}, round_up(ceil_div(final_position + 1 - first, splits), kPageTokens));
    const int begin = first + t.group().y * span;
    const int last = std::min(begin + span - 1, final_position);
    if (begin > final_position) return;

    const int sequence = op.batch.longest_run == 1 ? t.group().z : op.batch.sequence_of[head_group.token];
    const SequenceCache<T, kSize> cache(op, sequence, head_group.kv_head);
    if constexpr (!kSparse) prefetch(t, cache, begin, last);
    t.wait_for_previous();
    prepare(t, head_group, cache, position, rope_position,
            op.writes_cache() && last == (kSparse ? final_position : position));
    if constexpr (kSparse) {
      KeyLoop::run(t, local_head(t, 0), score_factor(op), cache, begin, last, local_results(t),
                   SparsePositions(op.sparse, head_group.token, position));
    } else {
      KeyLoop::run(t, local_head(t, 0), score_factor(op), cache, begin, last, local_results(t));
    }
    t.barrier();
    finish(t, head_group, ceil_div(final_position + 1 - first, span));
  }

 private:
  struct HeadGroup {
    int token;
    int kv_head;
    int first_head;
    int heads;
  };

  TRIVET_DEVICE HeadGroup head_group_of(const T& t) const {
    const int group_size = op.heads / op.kv_heads;
    const int kv_head = t.group().x / head_groups_per_kv_head(op);
    const int offset = t.group().x % head_groups_per_kv_head(op) * kQueries;
    return {t.group().z, kv_head, kv_head * group_size + offset,
            std::min(int{kQueries}, group_size - offset)};
  }

  TRIVET_DEVICE int last_of_token(int token) const {
    if constexpr (kSparse) return SparsePositions(op.sparse, token, op.batch.positions[token]).size() - 1;
    return op.batch.last_visible_to(token);
  }

  /// In local memory: the queries, the key and the value, and then the key loop's results.
  static TRIVET_DEVICE float* local_head(const T& t, int index) {
    return &element<float>(t.local(), index * kSize);
  }
  static TRIVET_DEVICE Results local_results(const T& t) { return {local_head(t, kQueries + 2)}; }

  /// Shares out the head group's outputs among the threads, four at a time.
  template <class Visit>
  TRIVET_DEVICE void for_each_four(const T& t, const HeadGroup& head_group, Visit visit) const {
#pragma unroll 1
    for (int i = 4 * t.id(); i < head_group.heads * kSize; i += 4 * kThreads) {
      if (i % kSize < op.value_head_size()) visit(i / kSize, i % kSize);
    }
  }

  TRIVET_DEVICE void write(const HeadGroup& head_group, int query, int column, const Floats4& values) const {
    float* out = output_at(op, head_group.token, head_group.first_head + query);
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      if (column + i < op.value_head_size())
        reinterpret_cast<Floats2&>(out[column + i]) = {{values[i], values[i + 1]}};
    }
  }

  TRIVET_DEVICE void prefetch(const T& t, const SequenceCache<T, kSize>& cache, int begin, int last) const {
    // Prefetching more pages would delay the loads that are needed first.
    constexpr int kPages = 2;
    const int position = begin + t.id() * kPageTokens;
    if (t.id() < kPages && position <= last) {
      cache.keys.prefetch(cache.page_of(position));
      cache.values.prefetch(cache.page_of(position));
    }
    if (t.id() == T::kLanes) {
      prefetch_floats<T>(op.q_norm.weight, op.head_size);
      prefetch_floats<T>(op.k_norm.weight, op.head_size);
      prefetch_floats<T>(op.rope.frequencies, op.rope.dimensions / 2);
      prefetch_floats<T>(op.sinks, op.heads);
    }
  }

  /// Normalizes and rotates the queries into local memory. If `stores` is set, it also stores the new key and
  /// value. All head groups of one KV head store the same bits, so their race is harmless.
  TRIVET_DEVICE void prepare(const T& t, const HeadGroup& head_group, const SequenceCache<T, kSize>& cache,
                             int position, int rope_position, bool stores) const {
    constexpr int kSubGroups = kThreads / T::kLanes;
    const int sub_group = t.id() / T::kLanes;
#pragma unroll 1
    for (int job = sub_group; job < kQueries + (stores ? 2 : 0); job += kSubGroups) {
      const RawHead head = job < kQueries
                               ? RawHead::query(op, head_group.token,
                                                head_group.first_head + std::min(job, head_group.heads - 1))
                               : RawHead::cached(op, job == kQueries, head_group.token, head_group.kv_head);
      prepare_head<kSize>(t, op, head, rope_position, local_head(t, job), kSize);
    }
    t.barrier();
    if (stores && sub_group < 2) {
      const CacheHead<T, kSize> target = sub_group == 0 ? cache.keys : cache.values;
      target.store(t, cache.page_of(position), position, local_head(t, kQueries + sub_group));
    }
    t.barrier();
  }

  template <int kBatch>
  TRIVET_DEVICE void write_merged(const T& t, const HeadGroup& head_group, const Results& results,
                                  int count) const {
    for_each_four(t, head_group, [&](int query, int column) {
      const int head = head_group.first_head + query;
      Floats4 values;
#pragma unroll
      for (int i = 0; i < 4; ++i)
        values[i] =
            output_gate<T>(op, head_group.token, head, std::min(column + i, op.value_head_size() - 1));
      const PartialSoftmax merged = results.template merge<kBatch>(count, query, column);
      const float factor = output_factor<T>(op, head, merged.maximum, merged.total);
#pragma unroll
      for (int i = 0; i < 4; ++i) values[i] *= merged.outputs[i] * factor;
      write(head_group, query, column, values);
    });
  }

  TRIVET_DEVICE void finish(const T& t, const HeadGroup& head_group, int active_splits) const {
    constexpr int kBatch = T::kLoadRegisters / 4;
    constexpr int kLocalBatch = std::min(kBatch, int{KeyLoop::kResults});
    if (active_splits == 1)
      return write_merged<kLocalBatch>(t, head_group, local_results(t), KeyLoop::kResults);

    const int slot = head_group.token * op.kv_heads * head_groups_per_kv_head(op) + t.group().x;
    const int split = t.group().y;
    const Results shared{&element<float>(workspace.partials, slot * splits * Results::kFloats)};
    for_each_four(t, head_group, [&](int query, int column) {
      const PartialSoftmax merged =
          local_results(t).template merge<kLocalBatch>(KeyLoop::kResults, query, column);
      shared.outputs(split, query, column) = merged.outputs;
      if (column == 0) shared.maximum_and_total(split, query) = {{merged.maximum, merged.total}};
    });
    int& flag = element<int>(t.local(), kLocalBytes / sizeof(int) - 1);
    if (arrives_last(t, workspace.counters + slot, active_splits, flag))
      write_merged<kBatch>(t, head_group, shared, active_splits);
  }
};

template <Thread T, int kSize, class KeyLoop, bool kSparse = false>
void launch_decode_attention(Queue& queue, const AttentionOp& op, const Workspace& workspace) {
  constexpr int kMostSplits = 32;
  using Kernel = DecodeAttention<T, kSize, KeyLoop, kSparse>;
  static_assert(sizeof(float) * Partials<T, kSize>::kFloats * Workspace::kSplitGroups <=
                Workspace::kPartialBytes);
  const int head_groups = op.kv_heads * Kernel::head_groups_per_kv_head(op);
  const int groups = std::min(Kernel::kGroupsPerUnit * queue.resident_groups, Workspace::kSplitGroups);
  const int splits = std::clamp(groups / (head_groups * op.batch.tokens), 1, kMostSplits);
  T::launch(queue, Kernel{op, workspace, splits}, {head_groups, splits, op.batch.tokens},
            Kernel::kLocalBytes);
}

/// For narrow heads.
template <Thread T, template <class, int> class KeyLoop = PortableKeyLoop>
void decode_attention(Queue& queue, const AttentionOp& op, const Workspace& workspace) {
  with_narrow_head_size(op.head_size, [&](auto size) {
    launch_decode_attention<T, size(), KeyLoop<T, size()>>(queue, op, workspace);
  });
}

template <Thread T>
void wide_decode_attention(Queue& queue, const AttentionOp& op, const Workspace& workspace) {
  launch_decode_attention<T, kMaxHeadSize, WideKeyLoop<T, kMaxHeadSize>>(queue, op, workspace);
}

/// It serves prompts too, since every token has positions of its own.
template <Thread T>
void sparse_attention(Queue& queue, const AttentionOp& op, const Workspace& workspace) {
  constexpr int kSize = SparseBlocks::kMaxHeadSize;
  static_assert(padded_head_size(SparseBlocks::kMinHeadSize) == kSize);
  launch_decode_attention<T, kSize, PortableKeyLoop<T, kSize>, true>(queue, op, workspace);
}

}  // namespace trivet::kernels
