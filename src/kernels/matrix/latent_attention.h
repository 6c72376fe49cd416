// Latent attention on matrix units, for decode and for prompts.
//
// All heads read the same latents, so a work-group's fragments are rows, each one head of one token, where
// MatrixAttention has the tokens of one head. A latent is loaded once, and serves as key and as value.
#pragma once

#include "kernels/latent/splits.h"
#include "kernels/matrix/attention.h"

namespace trivet::kernels {

/// Consecutive rows of one run, and the positions of one split that they see.
struct LatentTile {
  int first_row;
  int rows;
  VisibleRange part;
  VisibleRange seen_by_all;

  constexpr VisibleRange visible_to(const AttentionOp& op, int offset) const {
    const int token = (first_row + offset) / op.heads;
    const VisibleRange seen = seen_by(op, token, token);
    return {seen.first, std::min(+seen.last, +part.last)};
  }

  constexpr bool needs_mask(const AttentionOp& /*op*/, int first, int count) const {
    return first < seen_by_all.first || first + count - 1 > std::min(+seen_by_all.last, +part.last);
  }
};

/// A unit whose lanes lack the registers for a key beside a wide head gives latent attention more slices.
template <class U>
struct WithLatentSlices : U {
  static constexpr AttentionShape attention_shape(int head_size) {
    AttentionShape shape = U::attention_shape(head_size);
    if constexpr (requires { U::kLatentSlices; }) shape.slices = U::kLatentSlices;
    return shape;
  }
};

/// The grid is (tiles, splits, sequences). The slices share out the keys as they do the latents.
template <Thread T, class U>
struct MatrixLatentAttention : MatrixAttention<T, WithLatentSlices<U>, kMaxHeadSize> {
  using Wide = MatrixAttention<T, WithLatentSlices<U>, kMaxHeadSize>;
  using typename Wide::Layout;
  using Wide::kKeys;
  using Wide::kOwn;
  using Wide::op;
  using SmallKeys = LocalMatrix<U, kKeys, kMaxLatentKeySize>;

  static constexpr int kRows = Wide::kTokens;
  static constexpr int kLocalBytes = Wide::kLocalBytes + sizeof(SmallKeys);
  static_assert(kLocalBytes <= kMostLocalBytes);
  static constexpr bool kOverlapsPrevious = true;

  LatentSplits<T> splits;

  TRIVET_DEVICE void operator()(const T& t) const {
    const LatentTile tile = own_tile(t);
    t.wait_for_previous();
    if (tile.part.first > tile.part.last) return;
    const Cache cache(op, op.batch.sequence_of[tile.first_row / op.heads], 0);
    const int last = tile.part.last;
    int first = tile.part.first;
    Pages pages = Wide::pages_of(t, cache, first, last);
    Loaded next = load(t, cache, pages, first, last);

    typename Wide::Queries latent_queries;
    std::array<Query, kOwn> queries;
    std::array<Token, kOwn> rows;
#pragma unroll
    for (int own = 0; own < kOwn; ++own) {
      rows[own] = {.offset = std::min(Wide::own_token(t, own), tile.rows - 1), .factor = 1};
      queries[own] = load_queries(t, tile.first_row + rows[own].offset, own, latent_queries);
    }
    Outputs outputs{};
#pragma unroll 1
    for (; first <= last; first += kKeys) {
      pages = Wide::pages_of(t, cache, first + kKeys, last);
      small_keys(t).piece(own_key(t), t.id() % kKeyPieces) = next.key;
      Wide::template put<false>(t, cache.values, next.latents, Wide::step_of(t).keys);
      if constexpr (!Wide::kTransposesValues) next = load(t, cache, pages, first + kKeys, last);
      Scores scores = Wide::multiply_keys(t, latent_queries);
      add_key_terms(t, queries, scores);
      Wide::add_slices(t, rows, scores);
#pragma unroll
      for (int own = 0; own < kOwn; ++own) this->to_weights(t, tile, own, rows[own], first, scores, outputs);
      if constexpr (Wide::kTransposesValues) {
        // The first `put` has left F16 values in the registers.
        Wide::template put<true>(t, cache.assuming_f16().values, next.latents, Wide::step_of(t).values);
        next = load(t, cache, pages, first + kKeys, last);
      }
      Wide::multiply_values(t, scores, outputs);
      t.local_barrier();
    }
#pragma unroll
    for (int own = 0; own < kOwn; ++own) store(t, tile, own, rows[own], outputs);
  }

 private:
  using typename Wide::Cache;
  using typename Wide::Outputs;
  using typename Wide::Pages;
  using typename Wide::Scores;
  using typename Wide::Token;
  using Wide::kShare;

  static constexpr int kKeyPieces = kMaxLatentKeySize / 8;
  static constexpr int kKeyTiles = kMaxLatentKeySize / kTileSide;
  /// Where the slices outnumber a key's tiles, the later ones have queries of zeros.
  static constexpr int kOwnKeyTiles = ceil_div(kKeyTiles, Wide::kShape.slices);
  // So a lane group has two positions, and each of its lanes one piece of their keys.
  static_assert(Wide::kOwnKeys == 2 && Wide::kLaneGroup == 2 * kKeyPieces);

  struct Loaded {
    typename Wide::Loaded latents;
    Words4 key;
  };

  /// A slice's part of a row's q. The factors turn dot products into base-2 exponents.
  struct Query {
    std::array<typename Layout::F16Words, kOwnKeyTiles> f16s;
    float factor;
    float latent_factor;
  };

  static TRIVET_DEVICE SmallKeys& small_keys(const T& t) {
    return element<SmallKeys>(t.local() + Wide::kLocalBytes, 0);
  }
  static TRIVET_DEVICE int own_key(const T& t) { return t.id() / kKeyPieces; }
  static TRIVET_DEVICE int first_key_tile(const T& t) { return t.id() / Wide::kSliceThreads * kOwnKeyTiles; }

  /// Late tiles see the most positions, so they start first. The part is empty if there is nothing to do.
  TRIVET_DEVICE LatentTile own_tile(const T& t) const {
    const RaggedBatch& batch = op.batch;
    const RunTokens run = tokens_of(batch, t.group().z);
    const int first_row =
        run.first * op.heads + (ceil_div(batch.longest_run * op.heads, kRows) - 1 - t.group().x) * kRows;
    const int rows = std::min(int{kRows}, (run.last + 1) * op.heads - first_row);
    if (rows <= 0 || batch.positions[run.first] < 0) return {.part = {0, -1}};
    const int first_token = first_row / op.heads;
    const int last_token = (first_row + rows - 1) / op.heads;
    const VisibleRange any = seen_by(op, first_token, last_token);
    const VisibleRange all{op.first_visible(batch.positions[last_token]), batch.last_visible_to(first_token)};
    return {first_row, rows, splits.cut(op, t.group().z).part_of(any, t.group().y), all};
  }

  TRIVET_DEVICE Loaded load(const T& t, const Cache& cache, const Pages& pages, int first, int last) const {
    const int page = own_key(t) % 2 == 0 ? +pages[0] : +pages[1];
    return {Wide::load(t, cache.values, pages, first, last),
            latent_keys<T>(op).load(page, std::min(first + own_key(t), last), t.id() % kKeyPieces)};
  }

  /// Scales each of a row's two queries to a largest magnitude of 1, so that it cannot overflow F16.
  TRIVET_DEVICE Query load_queries(const T& t, int row, int own,
                                   typename Wide::Queries& latent_queries) const {
    constexpr int kWords = kShare / 2;
    std::array<Floats2, kOwnKeyTiles * kWords> pairs;
    AbsMax abs_max;
#pragma unroll
    for (int i = 0; i < kOwnKeyTiles * kWords; ++i) {
      const int column = (first_key_tile(t) + i / kWords) * kTileSide + Layout::place(t.id(), i % kWords * 2);
      pairs[i] = load_pair(row_at(op.q, row, op.head_size), column, op.head_size);
      abs_max.add(pairs[i][0]);
      abs_max.add(pairs[i][1]);
    }
    const float factor = Wide::share(t, abs_max).template factor_to<T>(1);
    Query query;
#pragma unroll
    for (int i = 0; i < kOwnKeyTiles * kWords; ++i)
      query.f16s[i / kWords][i % kWords] = T::pack_f16(pairs[i][0] * factor, pairs[i][1] * factor);
    query.factor = abs_max.value() * score_factor(op);
    const float* latent_q = row_at(op.latent_q, row, op.value_size);
    query.latent_factor =
        Wide::round_query(t, latent_q, op.value_size, own, latent_queries) * score_factor(op);
    return query;
  }

  /// Turns a slice's products with the latents into its terms of the exponents, with its part of q . k.
  static TRIVET_DEVICE void add_key_terms(const T& t, const std::array<Query, kOwn>& queries,
                                          Scores& scores) {
#pragma unroll
    for (int down = 0; down < kKeys / kTileSide; ++down) {
      StackedSums<U> terms{};
#pragma unroll
      for (int tile = 0; tile < kOwnKeyTiles; ++tile) {
        StackedFragments<U> fragments;
#pragma unroll
        for (int own = 0; own < kOwn; ++own) fragments[own] = U::fragment(t, queries[own].f16s[tile]);
        U::multiply(t, small_keys(t).tile(t, down, (first_key_tile(t) + tile) % kKeyTiles), fragments.data(),
                    terms.data());
      }
#pragma unroll
      for (int i = 0; i < kOwn * kShare; ++i) {
        const Query& query = queries[i / kShare];
        auto& sums = scores[down][i / kShare];
        sums[i % kShare] =
            T::fma(sums[i % kShare], query.latent_factor, terms[i / kShare][i % kShare] * query.factor);
      }
    }
  }

  TRIVET_DEVICE void store(const T& t, const LatentTile& tile, int own, const Token& row,
                           const Outputs& outputs) const {
    const float total = Layout::across_sharers(t, row.total, [](float a, float b) { return a + b; });
    if (Wide::own_token(t, own) >= tile.rows) return;
    const int first_column = Wide::first_tile_of_slice(t) * kTileSide;
    const bool leads = first_column + Layout::place(t.id(), 0) == 0;
    const auto to = splits.target(op, tile.first_row + row.offset, t.group().y, row.maximum, total, leads);
#pragma unroll
    for (int i = 0; i < Wide::kSliceTiles * kShare; i += 2) {
      const int column = first_column + i / kShare * kTileSide + Layout::place(t.id(), i % kShare);
      const auto& sums = outputs[i / kShare][own];
      if (column < op.value_size) {
        *reinterpret_cast<Floats2*>(to.values + column) = {
            {sums[i % kShare] * to.factor, sums[i % kShare + 1] * to.factor}};
      }
    }
  }
};

/// Call `prepare_latents` first.
template <Thread T, class U>
void matrix_latent_attention(Queue& queue, const AttentionOp& op, const Workspace& workspace) {
  using Kernel = MatrixLatentAttention<T, U>;
  const int tiles = ceil_div(op.batch.longest_run * op.heads, Kernel::kRows);
  const auto splits = LatentSplits<T>::plan(op, workspace, tiles * op.batch.sequences,
                                            Kernel::kGroupsPerUnit * queue.resident_groups);
  T::launch(queue, Kernel{{op}, splits}, {tiles, splits.count, op.batch.sequences}, Kernel::kLocalBytes);
  merge_latents<T>(queue, op, splits);
}

}  // namespace trivet::kernels
