// Flash attention for prompts on matrix units.
//
// Queries, and then their softmax weights, are the fragments. Keys and values are the tiles. So a lane has
// the same few tokens throughout, and softmax needs only the shuffles among a line's sharers.
#pragma once

#include "kernels/attention/query_tile.h"
#include "kernels/matrix/local_matrix.h"

namespace trivet::kernels {

/// A step's values are loaded into registers while its keys are multiplied, and the next keys while its
/// values are.
template <Thread T, class U, int kSize>
requires MatrixUnit<U, T>
struct MatrixAttention {
  using Layout = typename U::Layout;
  static constexpr AttentionShape kShape = U::attention_shape(kSize);
  static constexpr int kThreads = kShape.sub_groups * T::kLanes;
  static constexpr int kGroupsPerUnit = kShape.groups_per_unit;
  static constexpr int kKeys = kShape.keys;
  /// The tokens that a lane has a share of.
  static constexpr int kOwn = U::kStack;
  static constexpr int kTokens = kThreads / kShape.slices / Layout::kSharers * kOwn;
  static constexpr bool kLocalQueries = !kShape.keeps_queries_in_registers;
  static constexpr bool kTransposesValues = !LoadsTransposed<U, T>;

  static constexpr bool kIsWide = is_wide(kSize);
  using Keys = LocalMatrix<U, kKeys, kSize>;
  using Values = std::conditional_t<kTransposesValues, TransposedMatrix<U, kSize, kKeys>, Keys>;

  struct NarrowStep {
    Keys keys;
    Values values;
  };
  /// Keys and values take turns in the same memory, and the slices add up their terms of the scores here.
  struct WideStep {
    union {
      Keys keys;
      Values values;
    };
    std::array<std::array<Floats4, kThreads>, kOwn * kKeys / Layout::kSharers / 4> terms;
  };
  using Step = std::conditional_t<kIsWide, WideStep, NarrowStep>;
  static constexpr int kLocalBytes = sizeof(Step) + (kLocalQueries ? 2 * kTokens * kSize : 0);
  static_assert(kLocalBytes <= kMostLocalBytes);

  AttentionOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const QueryTile tile = QueryTile::at(op.batch, t.group(), kTokens);
    if (tile.tokens <= 0) return;
    const Cache cache(op, t.group().z, t.group().x / (op.heads / op.kv_heads));
    const int last = tile.last_seen(op);

    Queries queries;
    std::array<Token, kOwn> tokens;
#pragma unroll
    for (int own = 0; own < kOwn; ++own) tokens[own] = load_query(t, tile, own, queries);
    Outputs outputs{};
    int first = op.first_visible(tile.first_position);
    Pages pages = pages_of(t, cache, first, last);
    Loaded next = load(t, cache.keys, pages, first, last);
#pragma unroll 1
    for (; first <= last; first += kKeys) {
      put<false>(t, cache.keys, next, step_of(t).keys);
      next = load(t, cache.values, pages, first, last);
      pages = pages_of(t, cache, first + kKeys, last);
      Scores scores = multiply_keys(t, queries);
      if constexpr (kIsWide) add_slices(t, tokens, scores);
#pragma unroll
      for (int own = 0; own < kOwn; ++own) to_weights(t, tile, own, tokens[own], first, scores, outputs);
      put<kTransposesValues>(t, cache.values, next, step_of(t).values);
      next = load(t, cache.keys, pages, first + kKeys, last);
      multiply_values(t, scores, outputs);
      if constexpr (kIsWide) t.local_barrier();
    }
    store(t, tile, tokens, outputs);
  }

 protected:
  static constexpr int kShare = Layout::kShare;
  static constexpr int kSliceThreads = kThreads / kShape.slices;
  static constexpr int kSliceTiles = kSize / kShape.slices / kTileSide;
  /// The tiles of a query that a sub-group multiplies.
  static constexpr int kQueryTiles = kIsWide ? kSliceTiles : kSize / kTileSide;
  /// The lanes that move the pieces of the same positions, and how many of each a lane has.
  static constexpr int kLaneGroup = std::max(8, 2 * kThreads / kKeys);
  static constexpr int kOwnKeys = kKeys * kLaneGroup / kThreads;
  static constexpr int kOwnPieces = kSize / 8 / kLaneGroup;
  static_assert(kOwnPieces > 0);

  using Cache = SequenceCache<T, kSize>;
  using F16Words = typename Layout::F16Words;
  using Pages = std::array<int, kOwnKeys>;
  using Loaded = std::array<Words4, kOwnKeys * kOwnPieces>;
  /// Queries, Scores and Outputs are indexed by tile, and then by the lane's token.
  using Queries = std::array<std::array<F16Words, kOwn>, kLocalQueries ? 1 : kQueryTiles>;
  using Scores = std::array<StackedSums<U>, kKeys / kTileSide>;
  using Outputs = std::array<StackedSums<U>, kSliceTiles>;

  struct Token {
    int offset = 0;    ///< in the query tile
    float factor = 0;  ///< turns a dot product with the rounded query into a base-2 exponent
    float maximum = kNoScore;
    float total = 0;  ///< this lane's share
  };

  static TRIVET_DEVICE Step& step_of(const T& t) { return element<Step>(t.local(), 0); }

  static TRIVET_DEVICE int own_token(const T& t, int own) {
    return kShape.slices > 1 ? own_line<U>(t, own) % kTokens : own_line<U>(t, own);
  }
  static TRIVET_DEVICE int first_tile_of_slice(const T& t) {
    return kShape.slices > 1 ? t.id() / kSliceThreads * kSliceTiles : 0;
  }

  static TRIVET_DEVICE int first_query_tile(const T& t) { return kIsWide ? first_tile_of_slice(t) : 0; }

  /// Queries in local memory are interleaved in runs of this many words, so that neighbouring lanes read
  /// neighbouring memory.
  static constexpr int kWords = std::min(4, kShare / 2);
  static TRIVET_DEVICE Pack<uint32_t, kWords>& local_query(const T& t, int tile, int own, int at) {
    const int index = (((first_query_tile(t) + tile) * kOwn + own) * (kShare / 2) + at) / kWords;
    return element<Pack<uint32_t, kWords>>(t.local() + sizeof(Step),
                                           index * kSliceThreads + t.id() % kSliceThreads);
  }

  TRIVET_DEVICE Token load_query(const T& t, const QueryTile& tile, int own, Queries& queries) const {
    const int offset = std::min(own_token(t, own), tile.tokens - 1);
    const float* q = query_at(op, tile.first_token + offset, t.group().x);
    return {offset, round_query(t, q, op.head_size, own, queries) * score_factor(op)};
  }

  static TRIVET_DEVICE AbsMax& share(const T& t, AbsMax& abs_max) {
    abs_max.bits =
        Layout::across_sharers(t, abs_max.bits, [](uint32_t a, uint32_t b) { return a < b ? b : a; });
    return abs_max;
  }

  /// Divides the query by its largest magnitude, which it returns, so that it cannot overflow F16.
  static TRIVET_DEVICE float round_query(const T& t, const float* q, int size, int own, Queries& queries) {
    constexpr int kUnrolled = kLocalQueries ? 1 : kQueryTiles;
    const auto pair_at = [&](int index, int word) {
      return load_pair(q, (first_query_tile(t) + index) * kTileSide + Layout::place(t.id(), 2 * word), size);
    };
    AbsMax abs_max;
#pragma unroll kUnrolled
    for (int index = 0; index < kQueryTiles; ++index) {
#pragma unroll
      for (int i = 0; i < kShare; ++i) abs_max.add(pair_at(index, i / 2)[i % 2]);
    }
    const float factor = share(t, abs_max).template factor_to<T>(1);
#pragma unroll kUnrolled
    for (int index = 0; index < kQueryTiles; ++index) {
      F16Words& f16s = queries[kLocalQueries ? 0 : index][own];
#pragma unroll
      for (int word = 0; word < kShare / 2; ++word) {
        const Floats2 pair = pair_at(index, word);
        f16s[word] = T::pack_f16(pair[0] * factor, pair[1] * factor);
      }
      if constexpr (kLocalQueries) {
#pragma unroll
        for (int word = 0; word < kShare / 2; ++word)
          local_query(t, index, own, word)[word % kWords] = f16s[word];
      }
    }
    return abs_max.value();
  }

  static TRIVET_DEVICE typename U::Fragment query_fragment(const T& t, const Queries& queries, int tile,
                                                           int own) {
    if constexpr (kLocalQueries) {
      F16Words f16s;
#pragma unroll
      for (int at = 0; at < kShare / 2; at += kWords) {
        const auto words = local_query(t, tile, own, at);
#pragma unroll
        for (int i = 0; i < kWords; ++i) f16s[at + i] = words[i];
      }
      return U::fragment(t, f16s);
    } else {
      return U::fragment(t, queries[tile][own]);
    }
  }

  /// Which of a step's positions is a thread's `i`th, and which of the pieces. Neighbouring lanes have
  /// neighbouring pieces. For transposing, a thread has pairs of neighbouring positions.
  static TRIVET_DEVICE int own_key(const T& t, int i) {
    return (i / 2 * (kThreads / kLaneGroup) + t.id() / kLaneGroup) * 2 + i % 2;
  }
  static TRIVET_DEVICE int own_piece(const T& t, int i) { return i * kLaneGroup + t.id() % kLaneGroup; }

  /// Positions past `last` repeat it, and are masked.
  static TRIVET_DEVICE Pages pages_of(const T& t, const Cache& cache, int first, int last) {
    Pages pages;
#pragma unroll
    for (int i = 0; i < kOwnKeys; ++i) pages[i] = cache.page_of(std::min(first + own_key(t, i), last));
    return pages;
  }

  static TRIVET_DEVICE Loaded load(const T& t, const CacheHead<T, kSize>& head, const Pages& pages, int first,
                                   int last) {
    Loaded loaded;
    head.with_known_type([&](const CacheHead<T, kSize>& known) {
#pragma unroll
      for (int i = 0; i < kOwnKeys * kOwnPieces; ++i) {
        const int key = i % kOwnKeys;
        loaded[i] =
            known.load(pages[key], std::min(first + own_key(t, key), last), own_piece(t, i / kOwnKeys));
      }
    });
    return loaded;
  }

  template <bool kTransposes, class Matrix>
  static TRIVET_DEVICE void put(const T& t, const CacheHead<T, kSize>& head, Loaded& loaded, Matrix& matrix) {
    head.with_known_type([&](const CacheHead<T, kSize>& known) {
#pragma unroll
      for (Words4& piece : loaded) piece = known.pack_f16(piece);
    });
#pragma unroll
    for (int i = 0; i < kOwnKeys * kOwnPieces; i += kTransposes ? 2 : 1) {
      const int key = own_key(t, i % kOwnKeys);
      const int piece = own_piece(t, i / kOwnKeys);
      if constexpr (kTransposes) {
        matrix.put_transposed(key, piece, loaded[i], loaded[i + 1]);
      } else {
        matrix.piece(key, piece) = loaded[i];
      }
    }
    t.local_barrier();
  }

  static TRIVET_DEVICE Scores multiply_keys(const T& t, const Queries& queries) {
    constexpr int kUnrolled = kLocalQueries ? 2 * Layout::kSharers : kQueryTiles;
    Scores scores{};
#pragma unroll kUnrolled
    for (int across = 0; across < kQueryTiles; ++across) {
      StackedFragments<U> fragments;
#pragma unroll
      for (int own = 0; own < kOwn; ++own) fragments[own] = query_fragment(t, queries, across, own);
#pragma unroll
      for (int down = 0; down < kKeys / kTileSide; ++down) {
        U::multiply(t, step_of(t).keys.tile(t, down, first_query_tile(t) + across), fragments.data(),
                    scores[down].data());
      }
    }
    return scores;
  }

  /// Replaces a slice's terms of the scores by their sums over all slices. Each slice has scaled its part of
  /// a query by a factor of its own, so the sums are exponents already.
  static TRIVET_DEVICE void add_slices(const T& t, const std::array<Token, kOwn>& tokens, Scores& scores) {
    constexpr int kQuads = kOwn * kKeys / Layout::kSharers / 4;
    auto& terms = step_of(t).terms;
#pragma unroll
    for (int quad = 0; quad < kQuads; ++quad) {
      const int own = 4 * quad / kShare % kOwn;
      Floats4 four;
#pragma unroll
      for (int i = 0; i < 4; ++i)
        four[i] = scores[4 * quad / kShare / kOwn][own][4 * quad % kShare + i] * tokens[own].factor;
      terms[quad][t.id()] = four;
    }
    t.local_barrier();
#pragma unroll
    for (int quad = 0; quad < kQuads; ++quad) {
      Floats4 sums{};
#pragma unroll 4
      for (int slice = 0; slice < kShape.slices; ++slice) {
        const Floats4 four = terms[quad][slice * kSliceThreads + t.id() % kSliceThreads];
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i] += four[i];
      }
#pragma unroll
      for (int i = 0; i < 4; ++i)
        scores[4 * quad / kShare / kOwn][4 * quad / kShare % kOwn][4 * quad % kShare + i] = sums[i];
    }
  }

  /// Turns a token's scores into softmax weights, and brings its sums to the new maximum.
  template <class Tile>
  TRIVET_DEVICE void to_weights(const T& t, const Tile& tile, int own, Token& token, int first,
                                Scores& scores, Outputs& outputs) const {
    constexpr int kCount = kKeys / Layout::kSharers;
    std::array<float, kCount> exponents;
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      exponents[i] = scores[i / kShare][own][i % kShare] * (kIsWide ? 1.0F : token.factor);
    if (tile.needs_mask(op, first, kKeys)) {
      const VisibleRange visible = tile.visible_to(op, token.offset);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const int position = first + i / kShare * kTileSide + Layout::place(t.id(), i % kShare);
        exponents[i] = visible.mask(position, exponents[i]);
      }
    }
    const auto larger = [](float a, float b) { return T::max(a, b); };
    float maximum = token.maximum;
#pragma unroll
    for (const float exponent : exponents) maximum = larger(maximum, exponent);
    maximum = Layout::across_sharers(t, maximum, larger);

    const float shrink = T::exp2(token.maximum - maximum);
    token.maximum = maximum;
    token.total *= shrink;
#pragma unroll
    for (int i = 0; i < kSliceTiles * kShare; ++i) outputs[i / kShare][own][i % kShare] *= shrink;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const float weight = T::exp2(exponents[i] - maximum);
      scores[i / kShare][own][i % kShare] = weight;
      token.total += weight;
    }
  }

  static TRIVET_DEVICE auto value_tile(const T& t, int keys, int columns) {
    const auto& values = step_of(t).values;
    if constexpr (kTransposesValues) {
      return values.tile(t, columns, keys);
    } else {
      return U::load_transposed(t, values.address(keys, columns));
    }
  }

  static TRIVET_DEVICE void multiply_values(const T& t, const Scores& weights, Outputs& outputs) {
#pragma unroll
    for (int keys = 0; keys < kKeys / kTileSide; ++keys) {
      const StackedFragments<U> fragments = to_fragments<U>(t, weights[keys]);
#pragma unroll
      for (int columns = 0; columns < kSliceTiles; ++columns) {
        U::multiply(t, value_tile(t, keys, first_tile_of_slice(t) + columns), fragments.data(),
                    outputs[columns].data());
      }
    }
  }

  TRIVET_DEVICE void store(const T& t, const QueryTile& tile, const std::array<Token, kOwn>& tokens,
                           const Outputs& outputs) const {
    std::array<float, kOwn> factors;
#pragma unroll
    for (int own = 0; own < kOwn; ++own) {
      const float total =
          Layout::across_sharers(t, tokens[own].total, [](float a, float b) { return a + b; });
      factors[own] = output_factor<T>(op, t.group().x, tokens[own].maximum, total);
    }
#pragma unroll
    for (int first = 0; first < kSliceTiles; first += Layout::kSharers) {
#pragma unroll
      for (int own = 0; own < kOwn; ++own) {
        std::array<float, kTileSide> values;
#pragma unroll
        for (int i = 0; i < kTileSide; ++i)
          values[i] = outputs[first + i / kShare][own][i % kShare] * factors[own];
        if (own_token(t, own) < tile.tokens)
          store_tiles(t, tile.first_token + own_token(t, own), first_tile_of_slice(t) + first, values);
      }
    }
  }

  /// Stores a lane's share of a token's tiles from `first`, one tile for each sharer.
  TRIVET_DEVICE void store_tiles(const T& t, int token, int first,
                                 std::array<float, kTileSide>& values) const {
    const int head = t.group().x;
    const auto column_of = [&](int i) {
      return (first + i / kShare) * kTileSide + Layout::place(t.id(), i % kShare);
    };
    // The gates are loaded before any store, since each store would hold back the next gate's load.
    if (op.gated) {
#pragma unroll
      for (int i = 0; i < kTileSide; ++i)
        values[i] *= output_gate<T>(op, token, head, std::min(column_of(i), op.value_head_size() - 1));
    }
    float* out = output_at(op, token, head);
#pragma unroll
    for (int i = 0; i < kTileSide; i += 2) {
      if (column_of(i) < op.value_head_size())
        *reinterpret_cast<Floats2*>(out + column_of(i)) = {{values[i], values[i + 1]}};
    }
  }
};

/// Call `prepare_heads` first.
template <Thread T, class U>
void matrix_attention(Queue& queue, const AttentionOp& op) {
  with_head_size(op.head_size, [&]<int kSize>(std::integral_constant<int, kSize>) {
    using Kernel = MatrixAttention<T, U, kSize>;
    T::launch(queue, Kernel{op}, QueryTile::grid(op, Kernel::kTokens), Kernel::kLocalBytes);
  });
}

}  // namespace trivet::kernels
