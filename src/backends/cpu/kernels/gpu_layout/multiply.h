// Multiplies a few rows in the GPUs' layout by a few tokens.
#pragma once

#include <array>
#include <span>

#include "backends/cpu/kernels/gpu_layout/input.h"
#include "ops/layout.h"

namespace trivet::cpu::gpu_layout {

inline constexpr int kTileRows = Layout::kRowGroup;
inline constexpr int kTileTokens = 8;

/// Consecutive rows of a matrix.
struct Tile {
  const std::byte* data;
  int rows;  ///< at most kTileRows
};

/// [token][row]. The rows that a tile lacks get 0.
using TileSums = std::array<std::array<Floats, kTileRows / kLanes>, kTileTokens>;

/// The kernel for rows of one format and length.
struct RowKernel {
  using Inputs = std::span<const std::byte* const>;

  RowKernel(TensorType format, int columns);

  /// `inputs` has at most kTileTokens, in the kernel's `form`. A token's sums do not depend on the other
  /// tokens. Near the tile's end, the kernel prefetches from `next`, which may be any address.
  void multiply(const Tile& tile, const std::byte* next, Inputs inputs, TileSums& sums) const {
    function(*this, tile, next, inputs, sums);
  }

  TensorType type;
  int chunks;
  ptrdiff_t stride;
  int rows_ahead;  ///< how far ahead it prefetches
  InputForm form = InputForm::Rounded;
  void (*function)(const RowKernel&, const Tile&, const std::byte*, Inputs, TileSums&) = nullptr;
};

}  // namespace trivet::cpu::gpu_layout
