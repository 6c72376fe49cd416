// Flash attention for prompts on matrix units.
//
// Both products are transposed: keys times queries, and then values times softmax weights. So a lane has one
// token throughout, and softmax needs no shuffle.
#pragma once

#include <limits>

#include "backends/sycl/xmx/unit.h"
#include "kernels/attention/query_tile.h"

namespace trivet::sycl_backend {

/// A lane has registers for 64 outputs, so a larger head is cut into slices. Each slice has sub-groups of its
/// own, which all compute the same scores. Queries, and one step's keys and values, lie in local memory.
template <kernels::Thread T, int kSize>
struct XmxAttention {
  using Cache = kernels::SequenceCache<T, kSize>;
  static constexpr int kThreads = 16 * T::kLanes;
  static constexpr int kSlice = 64;
  static constexpr int kTokens = kThreads / (kSize / kSlice);
  /// A step takes as many keys as a tile has columns.
  static constexpr int kStepKeys = kTileColumns;
  static constexpr int kQueryBytes = 2 * kSize * kTokens;
  static constexpr int kStepBytes = 2 * kSize * kStepKeys;
  static constexpr int kLocalBytes = kQueryBytes + 2 * kStepBytes;

  using Scores = std::array<Sums, kStepKeys / kTileRows>;

  struct Token {
    int position;
    float factor;  ///< from a product with the rounded query to an exponent of two
    float maximum = kernels::kNoScore;
    float shrink = 0;  ///< brings the outputs to the new maximum
    float total = 0;
    std::array<Sums, kSlice / kTileRows> outputs{};
  };

  AttentionOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const auto tile = kernels::QueryTile::at(op.batch, t.group(), kTokens);
    if (tile.tokens <= 0) return;
    const Cache cache(op, t.group().z, t.group().x / (op.heads / op.kv_heads));
    const int last = tile.first_position + tile.tokens - 1;
    const int sub_group_offset = t.sub_group() * T::kLanes % kTokens;
    const int last_seen = sub_group_offset < tile.tokens
                              ? std::min(tile.first_position + sub_group_offset + T::kLanes - 1, last)
                              : -1;

    const int offset = std::min(t.id() % kTokens, tile.tokens - 1);
    Token token{tile.first_position + offset, put_query(t, tile.first_token + offset)};
    for (int first = kernels::first_visible(op, tile.first_position); first <= last; first += kStepKeys) {
      t.local_barrier();
      put_step(t, cache, first, last);
      t.local_barrier();
      if (first <= last_seen) multiply_values(t, to_weights(token, first, multiply_keys(t)), token);
    }
    if (t.id() % kTokens < tile.tokens) store(t, tile.first_token + offset, token);
  }

 private:
  /// Loops end here and not at kSize: with a constant bound, Intel's compiler unrolls them and spills.
  TRIVET_DEVICE int used_columns() const { return round_up(op.head_size, kTileColumns); }

  static TRIVET_DEVICE int first_column(const T& t) { return t.sub_group() * T::kLanes / kTokens * kSlice; }

  static TRIVET_DEVICE kernels::Words4& query_piece(const T& t, int piece) {
    return kernels::element<kernels::Words4>(t.local(), piece * kTokens + t.id() % kTokens);
  }

  /// Eight keys, and 16 of their columns.
  static TRIVET_DEVICE std::byte* key_tile(const T& t, int key, int column) {
    return t.local() + kQueryBytes + (key / kTileRows * kSize + column) / kTileColumns * kTileBytes;
  }

  /// Transposed: a row of the tile is one column of a step's values.
  static TRIVET_DEVICE std::byte* value_tile(const T& t, int column) {
    return t.local() + kQueryBytes + kStepBytes + column / kTileRows * kTileBytes;
  }

  /// Writes this slice of a query, scaled to a peak of one so that no size overflows a half. Returns
  /// Token::factor.
  TRIVET_DEVICE float put_query(const T& t, int token) const {
    const float* q = kernels::query_at(op, token, t.group().x);
    kernels::Peak peak;
#pragma nounroll
    for (int column = 0; column < op.head_size; column += 8) {
      const kernels::Floats8 values = kernels::load_eight(q, column, op.head_size);
#pragma unroll
      for (const float value : values) peak.add(value);
    }
    const int end = std::min(first_column(t) + kSlice, used_columns());
#pragma nounroll
    for (int column = first_column(t); column < end; column += 8) {
      query_piece(t, column / 8) =
          kernels::to_halves<T>(kernels::load_eight(q, column, op.head_size), peak.factor_to<T>(1));
    }
    return peak.value() * kernels::score_factor(op);
  }

  /// Positions past `last` repeat it, and are masked. Neighbouring lanes take neighbouring keys, so that they
  /// write neighbouring halves of the values.
  TRIVET_DEVICE void put_step(const T& t, const Cache& cache, int first, int last) const {
    const int key = t.id() % kStepKeys;
    const int position = std::min(first + key, last);
    const int page = cache.page_of(position);
#pragma nounroll
    for (int piece = t.id() / kStepKeys; piece < used_columns() / 8; piece += kThreads / kStepKeys) {
      const kernels::Words4 stored_key = cache.keys.load(page, position, piece);
      const kernels::Words4 stored_value = cache.values.load(page, position, piece);
      kernels::element<kernels::Words4>(key_tile(t, key, 8 * piece), key % kTileRows * 2 + piece % 2) =
          cache.keys.to_halves(stored_key);
      const kernels::Words4 halves = cache.values.to_halves(stored_value);
      std::byte* values = value_tile(t, 8 * piece);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        kernels::element<uint16_t>(values, i * kStepKeys + key) =
            static_cast<uint16_t>(halves[i / 2] >> (i % 2 * 16));
      }
    }
  }

  TRIVET_DEVICE Scores multiply_keys(const T& t) const {
    Scores scores{};
#pragma nounroll
    for (int column = 0; column < op.head_size; column += kTileColumns) {
      const Column query = column_of(query_piece(t, column / 8), query_piece(t, column / 8 + 1));
#pragma unroll
      for (int i = 0; i < kStepKeys / kTileRows; ++i) {
        const auto keys = T::local_tile(key_tile(t, i * kTileRows, column));
        scores[i] = t.multiply_add(keys, query, scores[i]);
      }
    }
    return scores;
  }

  /// Turns scores into softmax weights, and brings the token's total to the new maximum.
  TRIVET_DEVICE Column to_weights(Token& token, int first, const Scores& scores) const {
    std::array<float, kStepKeys> exponents;
    float maximum = token.maximum;
#pragma unroll
    for (int key = 0; key < kStepKeys; ++key) {
      const bool seen =
          first + key <= token.position && first + key >= kernels::first_visible(op, token.position);
      exponents[key] = seen ? scores[key / kTileRows][key % kTileRows] * token.factor
                            : -std::numeric_limits<float>::infinity();
      maximum = std::max(maximum, exponents[key]);
    }
    token.shrink = T::exp2(token.maximum - maximum);
    token.maximum = maximum;
    token.total *= token.shrink;

    Column weights;
#pragma unroll
    for (int pair = 0; pair < kStepKeys / 2; ++pair) {
      const float low = T::exp2(exponents[2 * pair] - maximum);
      const float high = T::exp2(exponents[2 * pair + 1] - maximum);
      token.total += low + high;
      weights[pair] = T::to_halves(low, high);
    }
    return weights;
  }

  /// Shrinks each tile of outputs just before its product; shrinking all of them first spills.
  static TRIVET_DEVICE void multiply_values(const T& t, Column weights, Token& token) {
    const std::byte* tiles = value_tile(t, first_column(t));
#pragma unroll
    for (int i = 0; i < kSlice / kTileRows; ++i) {
      token.outputs[i] =
          t.multiply_add(T::local_tile(tiles + i * kTileBytes), weights, token.outputs[i] * token.shrink);
    }
  }

  TRIVET_DEVICE void store(const T& t, int index, const Token& token) const {
    float* out = kernels::head_at(op.out, index, op.heads, t.group().x, op.head_size) + first_column(t);
    const float factor = kernels::output_factor<T>(op, t.group().x, token.maximum, token.total);
#pragma unroll
    for (int i = 0; i < kSlice; i += 2) {
      const Sums& sums = token.outputs[i / kTileRows];
      if (first_column(t) + i < op.head_size) {
        *reinterpret_cast<kernels::Floats2*>(out + i) = {
            {sums[i % kTileRows] * factor, sums[i % kTileRows + 1] * factor}};
      }
    }
    // In a loop of its own, which needs no registers beside the outputs.
    const int gated_columns = op.gated ? std::min(int{kSlice}, op.head_size - first_column(t)) : 0;
#pragma nounroll
    for (int i = 0; i < gated_columns; ++i)
      out[i] *= kernels::output_gate<T>(op, index, t.group().x, first_column(t) + i);
  }
};

template <kernels::Thread T, int kSize>
void launch_xmx_attention(kernels::Queue& queue, const AttentionOp& op) {
  using Kernel = XmxAttention<T, kSize>;
  T::launch(queue, Kernel{op}, kernels::QueryTile::grid(op, Kernel::kTokens), Kernel::kLocalBytes);
}

template <kernels::Thread T>
void xmx_attention(kernels::Queue& queue, const AttentionOp& op) {
  kernels::with_head_size(op.head_size, [&](auto size) { launch_xmx_attention<T, size()>(queue, op); });
}

}  // namespace trivet::sycl_backend
