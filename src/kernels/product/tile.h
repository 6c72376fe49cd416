// What every prompt product shares: which rows a work-group reads, and how its sums are stored.
#pragma once

#include "kernels/product/staging.h"

namespace trivet::kernels {

/// Two rows of weights whose sums end in one thread: two rows of a matrix, or a gate row and its up row.
struct RowPair {
  int first;
  int second;

  /// Pair `index` of a run of kPairs pairs, the `run`th of its part. The two rows lie kPairs apart.
  template <int kPairs>
  static constexpr RowPair at(const Product& product, int run, int index) {
    if (product.gated()) return {run * kPairs + index, run * kPairs + index};
    return {2 * run * kPairs + index, (2 * run + 1) * kPairs + index};
  }

  /// Rows past the end read the last one.
  template <class Format>
  TRIVET_DEVICE const std::byte* weights(const Product& product, const Part& part, int which) const {
    const std::byte* matrix = which == 1 && product.gated() ? product.up : part.weights.data;
    const int row = std::min(which == 0 ? first : second, part.weights.rows - 1);
    return row_at(matrix, row, row_stride<Format>(chunks_in(product.columns)));
  }

  /// Stores the pair's sums for kCount tokens: sums[i] belongs to token_of(i). Earlier outputs are all read
  /// before any is written, so that the reads overlap.
  template <Thread T, size_t kCount, class TokenOf>
  TRIVET_DEVICE void store(const Product& product, const Part& part, const std::array<Floats2, kCount>& sums,
                           TokenOf token_of) const {
    const auto wanted = [&](int i, int row) {
      return token_of(i) < product.tokens && row < part.weights.rows;
    };
    if (product.gated()) {
#pragma unroll
      for (int i = 0; i < int{kCount}; ++i) {
        if (wanted(i, first)) *part.at(token_of(i), first) = silu<T>(sums[i][0]) * sums[i][1];
      }
      return;
    }
    std::array<Floats2, kCount> earlier{};
    if (product.reads_output()) {
#pragma unroll
      for (int i = 0; i < 2 * int{kCount}; ++i) {
        const int row = i % 2 == 0 ? first : second;
        if (wanted(i / 2, row)) earlier[i / 2][i % 2] = *part.at(token_of(i / 2), row);
      }
    }
    const int last = part.weights.rows - 1;
    const Floats2 bias{{part.bias_of(std::min(first, last)), part.bias_of(std::min(second, last))}};
#pragma unroll
    for (int i = 0; i < 2 * int{kCount}; ++i) {
      const int row = i % 2 == 0 ? first : second;
      const float value = product.finish<T>(sums[i / 2][i % 2] + bias[i % 2], earlier[i / 2][i % 2]);
      if (wanted(i / 2, row)) *part.at(token_of(i / 2), row) = value;
    }
  }
};

/// Gives each part a work-group for every `tile_rows` rows of weights, and returns their total.
inline int assign_row_tiles(Product& product, int tile_rows) {
  const int output_rows = product.gated() ? tile_rows / 2 : tile_rows;
  return product.assign_groups([&](const Part& part) { return ceil_div(part.weights.rows, output_rows); });
}

/// Quantized weights become halves times this, which keeps small scales clear of a half's subnormal range.
template <class Format>
inline constexpr float kHalfWeightScale = Quantized<Format> ? 16.0F : 1.0F;

}  // namespace trivet::kernels
