// The tensor-core matmul of f32 weights with a tile of four BF16 streams.
//
// Lane c of quad r loads columns 8c to 8c + 7 of a strip of token r. That permutes the columns that the
// instruction expects, which is harmless because the weights are permuted alike.
#pragma once

#include "backends/cuda/hyper/layout.cuh"
#include "backends/cuda/ptx/mma.cuh"

namespace trivet::cuda {

/// Like `mma`, for BF16. `b` holds two steps, of which this takes one.
TRIVET_DEVICE void mma_bf16(Sums& sums, const kernels::Words4& a, const kernels::Words4& b, int step) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * step]), "r"(b[2 * step + 1]));
}

/// The weights for a warp's strips, of 32 columns of one stream each. A weight is the sum of two BF16 values,
/// which lie in the upper and the lower rows of a fragment.
template <class Tile>
class StripWeights {
  using Words4 = kernels::Words4;
  static constexpr int kRowTiles = Tile::kRowTiles;
  static constexpr int kStreamStrips = Tile::kColumns / 32;
  static constexpr int kStrips = 4 * kStreamStrips / kMmaWarps;
  static constexpr int kFragments = kStrips * 2 * kRowTiles;
  /// With more, a warp would spill registers.
  static constexpr int kInRegisters = std::min(kFragments, 28);

  /// By tile of rows, and by step.
  using Strip = std::array<Words4, 2 * kRowTiles>;

 public:
  /// Local memory for the fragments that registers cannot hold.
  using Overflow = std::array<std::array<Words4, kMmaThreads>, std::max(1, kFragments - kInRegisters)>;

  /// The work-group's columns start at `first`.
  TRIVET_DEVICE StripWeights(Overflow& overflow, const HyperPreOp& op, int first) : overflow_(overflow) {
#pragma unroll
    for (int s = kStrips - 1; s >= 0; --s) {
      const Strip strip = load(op, first, strip_index(s));
#pragma unroll
      for (int i = 0; i < 2 * kRowTiles; ++i) {
        const int index = s * 2 * kRowTiles + i;
        (index < kInRegisters ? fragments_[index] : overflown(index)) = strip[i];
      }
    }
  }

  TRIVET_DEVICE void multiply(const typename Tile::Values& values, typename Tile::WarpSums& out) const {
    std::array<OctetSums, Tile::kTokens / 8> sums{};
#pragma unroll
    for (int s = 0; s < kStrips; ++s) {
#pragma unroll
      for (int i = 0; i < Tile::kTokens / 8; ++i)
        add_strip(sums[i], s, values[8 * i + quad()][4 * strip_index(s) + lane()]);
    }
#pragma unroll
    for (int i = 0; i < Tile::kTokens / 8; ++i) store(sums[i], 8 * i, out);
  }

 private:
  /// The sums of eight tokens.
  struct OctetSums {
    std::array<Sums, kRowTiles> products;
    std::array<Sums, 2> squares;
  };

  static TRIVET_DEVICE int quad() { return static_cast<int>(threadIdx.x % 32 / 4); }
  static TRIVET_DEVICE int lane() { return static_cast<int>(threadIdx.x % 4); }

  TRIVET_DEVICE void add_strip(OctetSums& sums, int s, Words4 words) const {
#pragma unroll
    for (int step = 0; step < 2; ++step) {
      // The tile times its own transpose has the sums of squares on its diagonal.
      mma_bf16(sums.squares[step], {words[0], words[2], words[1], words[3]}, words, step);
#pragma unroll
      for (int i = 0; i < kRowTiles; ++i)
        mma_bf16(sums.products[i], fragment((s * kRowTiles + i) * 2 + step), words, step);
    }
  }

  static TRIVET_DEVICE void store(const OctetSums& sums, int first, typename Tile::WarpSums& out) {
    const auto& [products, squares] = sums;
#pragma unroll
    for (int i = 0; i < 2 * kRowTiles; ++i) {
      out[first + 2 * lane() + i % 2][i / 2 * 8 + quad()] =
          products[i / 2][i % 2] + products[i / 2][i % 2 + 2];
    }
    const float diagonal = quad() % 2 == 0 ? squares[0][0] + squares[1][2] : squares[0][1] + squares[1][3];
    if (lane() == quad() / 2) out[first + quad()][Tile::kSquares] = diagonal;
  }

  TRIVET_DEVICE int strip_index(int s) const { return threadIdx.x / 32 * kStrips + s; }

  TRIVET_DEVICE Words4& overflown(int index) const { return overflow_[index - kInRegisters][threadIdx.x]; }
  TRIVET_DEVICE Words4 fragment(int index) const {
    return index < kInRegisters ? fragments_[index] : overflown(index);
  }

  /// Out-of-range rows and columns repeat valid ones. They are multiplied by zeros, or their sums are
  /// ignored.
  TRIVET_DEVICE Strip load(const HyperPreOp& op, int first, int strip) const {
    const Bf16Streams form(op.shape);
    const int column = std::min(first + strip % kStreamStrips * 32 + lane() * 8, form.width - 8);
    Strip fragments;
#pragma unroll
    for (int i = 0; i < kRowTiles; ++i) {
      const int row = Tile::kHasGates ? 8 * i + quad() : quad() % 4;
      auto weights =
          form.read(op.weights, TensorType::F32, index_of(form, row, strip / kStreamStrips, column));
      const auto rounded = form.narrow(weights);
      kernels::add_scaled<CudaThread>(weights, -1, form.widen(rounded));
      const Words4 high = rounded[0];
      const Words4 low = form.narrow(weights)[0];
      fragments[2 * i] = {high[0], low[0], high[1], low[1]};
      fragments[2 * i + 1] = {high[2], low[2], high[3], low[3]};
    }
    return fragments;
  }

  Overflow& overflow_;
  std::array<Words4, kInRegisters> fragments_;
};

}  // namespace trivet::cuda
