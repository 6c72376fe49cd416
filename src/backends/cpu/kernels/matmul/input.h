// A matmul's input, normalized and converted to the forms that the kernels read.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/thread_pool.h"
#include "ops/ops.h"

namespace trivet::cpu {

/// Kernels take columns in chunks of this many. No format has a larger block.
inline constexpr int kChunkColumns = 256;

/// 32 values quantized to 8 bits, each `scale * code`. The sums of the values let a kernel apply a weight
/// format's zero point and minimum once for each group.
struct RoundedGroup {
  static constexpr int kColumns = 32;

  std::array<int8_t, kColumns> codes;
  float scale;
  float negated_sum;
  std::array<float, 2> negated_half_sums;
};

using RoundedChunk = std::array<RoundedGroup, kChunkColumns / RoundedGroup::kColumns>;
using FloatChunk = std::array<float, kChunkColumns>;

/// Normalized rows as [chunk][token], so that a kernel finds its tokens side by side.
class MatmulInput {
 public:
  static size_t workspace_bytes(int tokens, int columns);

  MatmulInput(int tokens, int columns, std::byte* workspace);

  /// Makes `fill` produce the form that weights of this type need: 8 bits, or f32.
  void require(TensorType type);
  void fill(const float* x, const RmsNorm& norm, ThreadPool& pool);
  /// Fills one token from its row `x`.
  void fill_token(const float* x, const RmsNorm& norm, int token);

  /// The chunks that start at `column`, of `token` and the tokens after it.
  template <bool kRounded>
  const auto* chunks(int column, int token) const {
    if constexpr (kRounded) {
      return rounded_ + index(column, token);
    } else {
      return floats_ + index(column, token);
    }
  }

 private:
  ptrdiff_t index(int column, int token) const { return ptrdiff_t{column / kChunkColumns} * tokens_ + token; }

  int tokens_;
  int columns_;
  RoundedChunk* rounded_;
  FloatChunk* floats_;
  bool needs_rounded_ = false;
  bool needs_floats_ = false;
};

}  // namespace trivet::cpu
