// A matmul with a matrix for each attention head. ops/ops.h has the rules for all ops.
#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {

/// out[token][head] = the head's matrix * x[token][head]. Rounds as ProjectOp does.
struct HeadProjectOp {
  const float* x = nullptr;  ///< [tokens][heads][weights.columns]
  int tokens = 0;
  int heads = 0;
  /// The heads' matrices, one after another. Each has a multiple of Layout::kRowGroup rows.
  Matrix weights;
  float* out = nullptr;          ///< [tokens][heads][rows()]; does not overlap `x`
  std::byte* scratch = nullptr;  ///< holds nothing from one op to the next

  constexpr int rows() const { return weights.rows / heads; }

  /// The scratch that this op needs, which also serves fewer tokens.
  constexpr size_t scratch_bytes() const {
    // A GPU pads each head's tokens and the last tile, and keeps an input in F16 and a result. The CPU keeps
    // an input in two forms.
    const size_t inputs = size_t{1} * heads * (tokens + 8) + 512;
    const int columns = round_up(weights.columns, 256);
    return inputs * (std::max(4 * rows() + 2 * columns, 6 * columns) + 64);
  }
};

}  // namespace trivet
