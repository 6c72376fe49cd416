// How the kernel of cluster_pre.cuh divides its work.
#pragma once

#include "backends/cuda/thread.cuh"
#include "kernels/hyper/streams.h"

namespace trivet::cuda {

using Bf16Streams = kernels::hyper::FourStreams<CudaThread, TensorType::BF16>;

/// A work-group's first warps are its MMA warps. The other threads are its movers, which load, collapse and
/// store. With more warps, each would have too few registers for its weights.
inline constexpr int kMmaWarps = 8;
inline constexpr int kMmaThreads = 32 * kMmaWarps;
inline constexpr int kMovers = 128;

/// The tokens of a cluster, and the columns of one of its work-groups.
struct GroupShare {
  int first_token;
  int tokens;
  int first_column;
  int columns;  ///< 0 or less where the groups before it cover the width
};

/// The constants of an RMS norm, with its division done on the host.
struct MeanSquare {
  float inverse_count;
  float epsilon;

  TRIVET_DEVICE float inverse_root(float squares) const {
    return CudaThread::rsqrt(squares * inverse_count + epsilon);
  }
};

/// The tile that a work-group handles at once. A pack is eight columns of one stream.
template <int kTokensOfTile, int kRowTilesOfWeights, bool kHasUpdate>
struct HyperTile {
  static constexpr int kTokens = kTokensOfTile;  ///< 16 or 8
  static constexpr int kRowTiles =
      kRowTilesOfWeights;  ///< tiles of eight mixes: 3, or 1 for the model's head
  static constexpr bool kUpdates = kHasUpdate;
  static constexpr bool kHasGates = kRowTiles > 1;  ///< whether post and comb are needed
  static constexpr int kStreamPacks = 512 / kTokens;
  static constexpr int kColumns = 8 * kStreamPacks;
  static constexpr int kTokenMovers = kMovers / kTokens;
  static constexpr int kMoverPacks = kStreamPacks / kTokenMovers;

  /// By token and stream. The padding keeps the loads of neighbouring quads in different banks.
  using Values = std::array<std::array<kernels::Words4, 4 * kStreamPacks + 4>, kTokens>;

  /// A token's products are followed by its squares. The padding keeps stores in different banks.
  static constexpr int kSquares = 8 * kRowTiles;
  using WarpSums = std::array<std::array<float, kSquares + 4>, kTokens>;

  /// The tiles that hold this many tokens.
  static constexpr int count(int tokens) { return ceil_div(tokens, int{kTokens}); }

  /// A mover's token, and its place among the token's movers, which share a warp.
  static TRIVET_DEVICE int row() { return static_cast<int>(threadIdx.x % kMovers / kTokenMovers); }
  static TRIVET_DEVICE int slot() { return static_cast<int>(threadIdx.x % kTokenMovers); }

  /// Work-group r makes post and comb for the token in row r of each tile.
  static TRIVET_DEVICE bool owns_row() { return kHasGates && blockIdx.x < kTokens; }
};

}  // namespace trivet::cuda
