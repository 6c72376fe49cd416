// The portable kernels of latent attention. matrix/latent_attention.h has the one for matrix units.
#pragma once

#include "kernels/attention/rope.h"
#include "kernels/attention/wide_key_loop.h"
#include "kernels/latent/splits.h"

namespace trivet::kernels {

/// The first kernel. A sub-group stores a token's latent, or stores its key, or rotates one query in place.
/// For padding it zeroes the output, which the other kernels leave alone.
template <Thread T>
struct PrepareLatents {
  static constexpr int kThreads = 256;
  static constexpr int kSubGroups = kThreads / T::kLanes;
  static constexpr int kStoringJobs = 2;
  static constexpr int kLocalBytes = sizeof(float) * (kMaxHeadSize + kMaxLatentKeySize);
  static constexpr bool kOverlapsPrevious = true;

  AttentionOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    const int position = op.batch.positions[token];
    const int turn = op.batch.rope_position_of(token);
    const int job = t.group().y * kSubGroups + t.id() / T::kLanes;
    const int head = job - kStoringJobs;
    t.wait_for_previous();
    if (position < 0) {
      if (head < 0 || head >= op.heads) return;
      for (int column = t.id() % T::kLanes; column < op.value_size; column += T::kLanes)
        output_at(op, token, head)[column] = 0;
      return;
    }

    const int page = row_at(op.batch.page_table, op.batch.sequence_of[token],
                            op.batch.page_table_stride)[position / kPageTokens];
    float* latent = &element<float>(t.local(), 0);
    float* key = latent + kMaxHeadSize;
    if (job == 0) {
      prepare_head<kMaxHeadSize>(t, op, RawHead::cached(op, false, token, 0), turn, latent, kMaxHeadSize);
    } else if (job == 1) {
      prepare_head<kMaxLatentKeySize>(t, op, RawHead::cached(op, true, token, 0), turn, key,
                                      kMaxLatentKeySize);
    } else if (head < op.heads) {
      prepare_head<kMaxLatentKeySize>(t, op, RawHead::query(op, token, head), turn, query_at(op, token, head),
                                      op.head_size);
    }
    t.barrier();
    if (job == 0) CacheHead<T, kMaxHeadSize>(op.values, 1, 0).store(t, page, position, latent);
    if (job == 1) latent_keys<T>(op).store(t, page, position, key);
  }
};

template <Thread T>
void prepare_latents(Queue& queue, const AttentionOp& op) {
  using Kernel = PrepareLatents<T>;
  const Grid grid{op.batch.tokens, ceil_div(op.heads + Kernel::kStoringJobs, Kernel::kSubGroups)};
  T::launch(queue, Kernel{op}, grid, Kernel::kLocalBytes);
}

/// WideKeyLoop with the latents as both keys and values. The grid is (head groups, splits, tokens), so the
/// head groups of one split run together, and share its latents in the last-level cache.
template <Thread T>
struct LatentAttention {
  using KeyLoop = WideKeyLoop<T, kMaxHeadSize>;
  using Results = Partials<T, kMaxHeadSize>;
  static constexpr int kQueries = Results::kQueries;
  static constexpr int kThreads = KeyLoop::kThreads;
  static constexpr int kGroupsPerUnit = KeyLoop::kGroupsPerUnit;
  static constexpr int kQueryFloats = kQueries * (kMaxHeadSize + kMaxLatentKeySize);
  static constexpr int kLocalBytes = sizeof(float) * (kQueryFloats + KeyLoop::kResults * Results::kFloats);
  static constexpr bool kOverlapsPrevious = true;

  AttentionOp op;
  LatentSplits<T> splits;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().z;
    const int sequence = op.batch.sequence_of[token];
    const VisibleRange part = splits.cut(op, sequence).part_of(seen_by(op, token, token), t.group().y);
    t.wait_for_previous();
    if (op.batch.positions[token] < 0 || part.first > part.last) return;

    const int first_row = token * op.heads + t.group().x * kQueries;
    const int rows = std::min(int{kQueries}, op.heads - t.group().x * kQueries);
    float* latent_queries = &element<float>(t.local(), 0);
    float* queries = latent_queries + kQueries * kMaxHeadSize;
    copy_rows<kMaxHeadSize>(t, row_at(op.latent_q, first_row, op.value_size), rows, op.value_size,
                            latent_queries);
    copy_rows<kMaxLatentKeySize>(t, row_at(op.q, first_row, op.head_size), rows, op.head_size, queries);
    t.barrier();

    SequenceCache<T, kMaxHeadSize> cache(op, sequence, 0);
    cache.keys = cache.values;
    const Results results{latent_queries + kQueryFloats};
    KeyLoop::run(t, latent_queries, score_factor(op), cache, part.first, part.last, results,
                 KeyTerms{latent_keys<T>(op), queries});
    t.barrier();
#pragma unroll 1
    for (int i = 4 * t.id(); i < rows * kMaxHeadSize; i += 4 * kThreads) {
      const int query = i / kMaxHeadSize;
      const int column = i % kMaxHeadSize;
      if (column >= op.value_size) continue;
      const PartialSoftmax sums = results.template merge<2>(KeyLoop::kResults, query, column);
      const auto to =
          splits.target(op, first_row + query, t.group().y, sums.maximum, sums.total, column == 0);
      store_scaled(to.values + column, sums.outputs, to.factor);
    }
  }

 private:
  /// Adds q . k to the scores of the latents.
  struct KeyTerms {
    CacheHead<T, kMaxLatentKeySize> keys;
    const float* queries;

    TRIVET_DEVICE void operator()(int page, int position, int piece, float* dots) const {
      const Floats8 key = keys.to_floats(keys.load(page, position, piece));
#pragma unroll
      for (int query = 0; query < kQueries; ++query)
        dots[query] =
            add_dot<T>(dots[query], load_eight(queries + query * kMaxLatentKeySize + 8 * piece, 0, 8), key);
    }
  };

  /// Fills kQueries rows of kSize values, with zeros where `from` has none.
  template <int kSize>
  static TRIVET_DEVICE void copy_rows(const T& t, const float* from, int rows, int size, float* to) {
    for (int i = t.id(); i < kQueries * kSize; i += kThreads)
      to[i] = i / kSize < rows && i % kSize < size ? from[i / kSize * size + i % kSize] : 0.0F;
  }
};

/// Call `prepare_latents` first.
template <Thread T>
void latent_attention(Queue& queue, const AttentionOp& op, const Workspace& workspace) {
  using Kernel = LatentAttention<T>;
  const int head_groups = ceil_div(op.heads, Kernel::kQueries);
  const auto splits = LatentSplits<T>::plan(op, workspace, head_groups * op.batch.tokens,
                                            Kernel::kGroupsPerUnit * queue.resident_groups);
  T::launch(queue, Kernel{op, splits}, {head_groups, splits.count, op.batch.tokens}, Kernel::kLocalBytes);
  merge_latents<T>(queue, op, splits);
}

}  // namespace trivet::kernels
