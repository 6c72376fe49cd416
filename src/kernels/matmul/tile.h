// What every prompt matmul shares: which rows a work-group reads, and how its sums are stored.
#pragma once

#include "kernels/matmul/staging.h"
#include "ops/layout.h"

namespace trivet::kernels {

/// Two rows of weights whose sums end in one thread: two rows of a matrix, or a gate row and its up row.
struct RowPair {
  int first;
  int second;

  /// Pair `index` of a run of kPairs pairs, the `run`th of its part. The two rows lie kPairs apart.
  template <int kPairs>
  static constexpr RowPair at(const MatmulArgs& args, int run, int index) {
    if (args.gated()) return {run * kPairs + index, run * kPairs + index};
    return {2 * run * kPairs + index, (2 * run + 1) * kPairs + index};
  }

  /// Rows past the end read the last one.
  template <class Format>
  TRIVET_DEVICE const std::byte* weights(const MatmulArgs& args, const Part& part, int which,
                                         int matrix_index = 0) const {
    const std::byte* matrix = which == 1 && args.gated() ? args.up : part.weights.data;
    const int row = matrix_index * round_up(part.weights.rows, Layout::kRowGroup) +
                    std::min(which == 0 ? first : second, part.weights.rows - 1);
    return row_at(matrix, row, row_stride(format_for<Format>(part.weights.type), chunks_in(args.columns)));
  }

  /// Stores the pair's sums for kCount tokens: sums[i] belongs to token_of(i), which rises with i, and is
  /// stored if below `end_token`. Earlier outputs are all read before any is written, so that the reads
  /// overlap.
  template <Thread T, size_t kCount, class TokenOf>
  TRIVET_DEVICE void store(const MatmulArgs& args, const Part& part, std::array<Floats2, kCount> sums,
                           TokenOf token_of, int end_token) const {
    const std::array outputs{part.at(token_of(0), first), part.at(token_of(0), second)};
    const std::array stored{first < part.weights.rows, second < part.weights.rows && !args.gated()};
    const int tokens_left = end_token - token_of(0);
    const std::array limits{stored[0] ? tokens_left : 0, stored[1] ? tokens_left : 0};
    const auto each = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < 2 * int{kCount}; ++i) visit(i / 2, i % 2);
    };
    const auto each_output = [&](auto visit) {
      each([&](int i, int row) {
        const int offset = token_of(i) - token_of(0);
        if (offset < limits[row]) visit(i, row, outputs[row][offset * part.out_stride]);
      });
    };

    std::array<Floats2, kCount> earlier{};
    if (args.reads_output()) each_output([&](int i, int row, float out) { earlier[i][row] = out; });
    if (args.gated()) {
#pragma unroll
      for (Floats2& pair : sums) pair[0] = args.gate().apply<T>(pair[0]) * pair[1];
    } else if (args.epilogue == Epilogue::Multiply) {
      each([&](int i, int row) { sums[i][row] = earlier[i][row] * args.up_clamp().apply(sums[i][row]); });
    } else {
      const std::array bias{stored[0] ? part.bias_of(first) : 0.0F, stored[1] ? part.bias_of(second) : 0.0F};
      each([&](int i, int row) { sums[i][row] += bias[row] + earlier[i][row]; });
    }
    each_output([&](int i, int row, float& out) { out = sums[i][row]; });
  }
};

/// Gives each part a work-group for every `tile_rows` rows of weights, and returns their total.
inline int assign_row_tiles(MatmulArgs& args, int tile_rows) {
  const int output_rows = args.gated() ? tile_rows / 2 : tile_rows;
  return args.assign_groups([&](const Part& part) { return ceil_div(part.weights.rows, output_rows); });
}

/// Quantized weights are multiplied by this on their way to F16, which keeps small scales out of the
/// subnormal range.
template <class Format>
inline constexpr float kF16WeightScale = Quantized<Format> ? 16.0F : 1.0F;

}  // namespace trivet::kernels
