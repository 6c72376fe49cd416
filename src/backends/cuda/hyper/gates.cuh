// The gates post and comb. Work-group r computes them for row r of each tile, whose sums arrive one token at
// a time.
#pragma once

#include "backends/cuda/hyper/layout.cuh"
#include "kernels/hyper/gates.h"

namespace trivet::cuda {

/// Runs on a work-group's first warp. It buffers sums until each lane has a token, or the last token has
/// come.
template <class Tile>
class RowGates {
  using T = CudaThread;
  static constexpr int kMixes = hyper_mix_count(4);

 public:
  /// By token: the products times their scales, and then the squares.
  using Local = std::array<std::array<float, kMixes + 1>, 32>;

  TRIVET_DEVICE RowGates(const HyperGates& gates, const GroupShare& share, Local& sums)
      : gates_(gates),
        sums_(sums),
        first_token_(share.first_token + blockIdx.x),
        tiles_(Tile::owns_row() && lane() < 32 ? Tile::count(share.tokens - static_cast<int>(blockIdx.x))
                                               : 0) {
    if (tiles_ == 0 || lane() >= kMixes) return;
    scale_ = gates.scale[lane() < 8 ? 1 : 2];
    base_ = gates.base[lane()];
  }

  /// False in the other warps. The tile may be -1.
  TRIVET_DEVICE bool has_token(unsigned tile) const { return tile < tiles_; }

  /// The index of the sum that this lane keeps for each token.
  static TRIVET_DEVICE int sum_index() { return std::min(lane(), int{kMixes}); }

  TRIVET_DEVICE void take(unsigned tile, float sum, const MeanSquare& mean) const {
    const int place = tile % 32;
    if (lane() <= kMixes) sums_[place][lane()] = scale_ * sum;
    if (place < 31 && has_token(tile + 1)) return;
    __syncwarp();
    write(tile - place + lane(), lane() <= place, mean);
    __syncwarp();
  }

 private:
  static TRIVET_DEVICE int lane() { return static_cast<int>(threadIdx.x); }

  TRIVET_DEVICE void write(int tile, bool exists, const MeanSquare& mean) const {
    const auto& sums = sums_[exists ? lane() : 0];
    const float factor = mean.inverse_root(sums[kMixes]);
    const auto logit = [&](int k) { return T::fma(sums[k], factor, __shfl_sync(~0U, base_, k)); };
    const int token = first_token_ + tile * Tile::kTokens;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float post = gates_.post_factor * kernels::sigmoid<T>(logit(4 + i));
      if (exists) kernels::row_at(gates_.post, token, 4)[i] = post;
    }
    std::array<float, 16> comb;
#pragma unroll
    for (int i = 0; i < 16; ++i) comb[i] = logit(8 + i);
    if (!exists) return;
    kernels::hyper::sinkhorn<T>(comb.data(), 4, gates_);
#pragma unroll
    for (int i = 0; i < 16; ++i) kernels::row_at(gates_.comb, token, 16)[i] = comb[i];
  }

  const HyperGates& gates_;
  Local& sums_;
  int first_token_;
  unsigned tiles_;
  float scale_ = 1;  ///< for the mix whose index is this lane's
  float base_ = 0;
};

}  // namespace trivet::cuda
