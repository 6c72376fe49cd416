// The delta rule in chunks of 64 tokens, on tensor cores: what its two kernels share.
//
// Within a chunk, let reach[i] be the cumulative decay (the product of the gammas) up to token i, and
// fade[i][j] that of those after j up to i. With S the state before the chunk, and delta[i] what token i adds
// along its key:
//
//     delta[i] = beta[i] (v[i] - reach[i] S k[i] - sum over j < i of fade[i][j] (k[i] . k[j]) delta[j])
//     out[i]   = reach[i] S q[i] + sum over j <= i of fade[i][j] (q[i] . k[j]) delta[j]
//     S'       = reach[last] S + sum over j of fade[last][j] delta[j] k[j]^T
//
// PrepareChunks works out all that does not depend on S, for all chunks at once. ScanChunks then carries S
// through them. The first line is a triangular system, which it solves in blocks of 16 tokens.
#pragma once

#include "backends/cuda/ptx/mma.cuh"
#include "kernels/recurrent/tiles.h"

namespace trivet::cuda {

inline constexpr int kChunkKeys = 128;
inline constexpr int kChunkBlocks = kDeltaChunkTokens / 16;
inline constexpr int kTriangleBlocks = kChunkBlocks * (kChunkBlocks + 1) / 2;

constexpr kernels::TimeTiles chunk_tiles() { return {kDeltaChunkTokens}; }

/// The place of a block in a lower triangle.
constexpr int triangle_index(int row, int column) { return row * (row + 1) / 2 + column; }

/// Rows of F16 values, in pieces of 16 bytes. A spare piece keeps rows in different banks of local memory.
using F16Rows = std::array<std::array<kernels::Words4, kChunkKeys / 8 + 1>, kDeltaChunkTokens>;

/// For one chunk and key head. Queries have length 1, and are zero past the sequence's end, as keys are.
struct ChunkKeys {
  F16Rows q;
  F16Rows k;
};

/// For one chunk and value head. Each block of a triangle is a Factor for each lane.
struct ChunkWeights {
  using Triangle = std::array<std::array<kernels::Words4, 32>, kTriangleBlocks>;
  using PerToken = std::array<kernels::Floats2, kDeltaChunkTokens / 2>;

  /// Below the diagonal, -fade (k . k). On it, the matrices that give a block's deltas from what remains.
  Triangle solve;
  Triangle attend;  ///< fade (q . k)
  PerToken reach;
  PerToken to_end;  ///< fade[last]
  PerToken query_scale;
};

static_assert(sizeof(ChunkKeys) == kDeltaChunkTokens * kDeltaKeyBytes);
static_assert(sizeof(ChunkWeights) == kDeltaChunkTokens * kDeltaValueBytes);

/// Where the chunks' keys and weights lie in the scratch memory.
struct ChunkScratch {
  ChunkKeys* keys;        ///< [chunks][key heads]
  ChunkWeights* weights;  ///< [chunks][value heads]

  explicit ChunkScratch(const DeltaRuleOp& op)
      : keys(static_cast<ChunkKeys*>(op.scratch)),
        weights(reinterpret_cast<ChunkWeights*>(
            kernels::row_at(keys, chunk_tiles().count(op.runs), op.shape.key_heads))) {}
};

/// 16 x 16 sums: the left eight columns, and the right.
using Square = std::array<Sums, 2>;

TRIVET_DEVICE Fragment to_fragment(const Square& square) {
  return {CudaThread::pack_f16(square[0][0], square[0][1]), CudaThread::pack_f16(square[0][2], square[0][3]),
          CudaThread::pack_f16(square[1][0], square[1][1]), CudaThread::pack_f16(square[1][2], square[1][3])};
}

/// A Fragment as the right side of a product, which needs the two words of a row side by side.
using Factor = std::array<uint32_t, 4>;

/// The swap is its own inverse, so this also turns a Factor into a Fragment.
TRIVET_DEVICE Factor to_factor(const Fragment& fragment) {
  return {fragment[0], fragment[2], fragment[1], fragment[3]};
}

/// sums += a * transposed b.
TRIVET_DEVICE void multiply(Square& sums, const Fragment& a, const Factor& b) {
  mma(sums[0], a, b[0], b[1]);
  mma(sums[1], a, b[2], b[3]);
}

/// A lane's eight values of a Square are numbered from 0. These give the row and the column of each.
TRIVET_DEVICE int square_row(int lane, int i) { return lane / 4 + i % 4 / 2 * 8; }
TRIVET_DEVICE int square_column(int lane, int i) { return i / 4 * 8 + lane % 4 * 2 + i % 2; }

/// 16 tokens by 16 keys.
TRIVET_DEVICE Factor load_block(const F16Rows& rows, int lane, int token_block, int key_block) {
  return load_tiles<false>(reinterpret_cast<const std::byte*>(
      &rows[16 * token_block + lane / 16 * 8 + lane % 8][2 * key_block + lane / 8 % 2]));
}

/// The same block as 16 keys by 16 tokens.
TRIVET_DEVICE Factor load_transposed(const F16Rows& rows, int lane, int token_block, int key_block) {
  return load_tiles<true>(
      reinterpret_cast<const std::byte*>(&rows[16 * token_block + lane % 16][2 * key_block + lane / 16]));
}

}  // namespace trivet::cuda
