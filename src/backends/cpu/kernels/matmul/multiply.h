#pragma once

#include <array>

#include "backends/cpu/kernels/matmul/input.h"
#include "backends/cpu/kernels/tiles.h"
#include "ops/ops.h"

namespace trivet::cpu {

/// The block of a matmul's output that one thread computes at a time. Its sums and a chunk of its inputs fit
/// the L2 cache.
struct Patch {
  static constexpr int kMaxStrips = 4;
  static constexpr int kMaxTokens = 128;

  int first_strip = 0;
  int strips = 0;
  int first_token = 0;
  int tokens = 0;
};

/// [strip][token], counted from a patch's corner.
using PatchSums = std::array<std::array<StripSums, Patch::kMaxTokens>, Patch::kMaxStrips>;

void multiply(const Matrix& weights, const MatmulInput& x, const Patch& patch, PatchSums& sums);

}  // namespace trivet::cpu
