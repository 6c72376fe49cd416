// Sums over the columns of a tile's tokens, which are divided among the work-groups of a cluster. Each tile
// is one round of a ClusterExchange. Both classes live in local memory.
#pragma once

#include "backends/cuda/hyper/layout.cuh"
#include "backends/cuda/ptx/cluster.cuh"
#include "kernels/hyper/gates.h"
#include "kernels/reduce.h"

namespace trivet::cuda {

/// Adds term(first) to term(first + kCount - 1) in a tree, which is quicker than a chain.
template <int kCount, class Term>
TRIVET_DEVICE float tree_sum(Term term, int first = 0) {
  if constexpr (kCount == 1) {
    return term(first);
  } else {
    return tree_sum<kCount / 2>(term, first) + tree_sum<kCount / 2>(term, first + kCount / 2);
  }
}

/// The streams' products with the weights, and their sums of squares. Every work-group gets the sums for the
/// gate pre. Work-group r gets all sums of the token in row r, for post and comb.
template <class Tile>
class StreamSums {
  using Floats4 = kernels::Floats4;

 public:
  TRIVET_DEVICE void open() { exchange_.open(); }

  TRIVET_DEVICE typename Tile::WarpSums& of_warp() { return by_warp_[threadIdx.x / 32]; }

  /// Adds up the warps' sums into the message, and sends each row to the work-group that owns it. Only the
  /// last MMA warps have work here.
  TRIVET_DEVICE void add_up(int tile) {
    const unsigned row = (kMmaThreads - 1 - threadIdx.x) / 8;
    const unsigned pack = threadIdx.x % 8;
    if (row >= Tile::kTokens || pack >= kRowPacks) return;
    std::array<Floats4, kMmaWarps> terms;
#pragma unroll
    for (int warp = 0; warp < kMmaWarps; ++warp)
      terms[warp] = reinterpret_cast<const Floats4*>(&by_warp_[warp][row])[pack];
    Floats4 sums;
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = tree_sum<kMmaWarps>([&](int warp) { return terms[warp][i]; });
    if (pack == 0) message_[row] = sums;
    if (pack == kRowPacks - 1) reinterpret_cast<float*>(&message_[Tile::kTokens])[row] = sums[0];
    if (Tile::kHasGates) exchange_.send(tile, row, exchange_.inbox(tile).own_row[blockIdx.x][pack], sums);
  }

  /// Sends the message to every work-group. The MMA warps must synchronize before `add_up`, and again before
  /// this.
  TRIVET_DEVICE void send(int tile) {
    if (threadIdx.x == 0) exchange_.expect(tile, Tile::owns_row() ? sizeof(Inbox) : sizeof(Inbox::messages));
    // A warp writes to one group at a time, since a store that goes to several groups is slow.
    const unsigned pack = threadIdx.x % 32;
    if (pack >= message_.size()) return;
    const Floats4 values = message_[pack];
#pragma unroll
    for (int first = 0; first < kClusterGroups; first += kMmaWarps)
      exchange_.send(tile, first + threadIdx.x / 32, exchange_.inbox(tile).messages[blockIdx.x][pack],
                     values);
  }

  /// Called by a mover: waits for the sums, and gives its token's gates pre. `gate` is for stream `slot % 4`.
  TRIVET_DEVICE std::array<float, 4> pre(int tile, const kernels::hyper::PreGate<CudaThread>& gate,
                                         const MeanSquare& mean) {
    const auto& messages = exchange_.receive(tile).messages;
    const int place = Tile::slot() < 4 ? 4 * Tile::row() + Tile::slot() : 4 * Tile::kTokens + Tile::row();
    const float sum = tree_sum<kClusterGroups>([&](int group) { return floats(messages[group])[place]; });
    const float own = gate(sum * mean.inverse_root(from_slot(sum, 4)));
    return {from_slot(own, 0), from_slot(own, 1), from_slot(own, 2), from_slot(own, 3)};
  }

  /// Product `k` of the token in the group's own row. After the products come its squares.
  TRIVET_DEVICE float of_own_row(int tile, int k) {
    const auto& parts = exchange_.receive(tile).own_row;
    return tree_sum<kClusterGroups>([&](int group) { return floats(parts[group])[k]; });
  }

 private:
  static constexpr int kRowPacks = Tile::kSquares / 4 + 1;

  /// Four products for each token, and then the squares of each.
  using Message = std::array<Floats4, Tile::kTokens + Tile::kTokens / 4>;

  struct Inbox {
    std::array<Message, kClusterGroups> messages;
    std::array<std::array<Floats4, kRowPacks>, kClusterGroups> own_row;
  };

  template <class Packs>
  static TRIVET_DEVICE const float* floats(const Packs& packs) {
    return reinterpret_cast<const float*>(&packs);
  }

  static TRIVET_DEVICE float from_slot(float value, int slot) {
    return __shfl_sync(~0U, value, slot, Tile::kTokenMovers);
  }

  /// Four inboxes suffice: a group sends tile i once it has read tile i - 2. By then all groups have sent
  /// that tile, and so have read tile i - 4.
  ClusterExchange<Inbox, 4> exchange_;
  Message message_;
  alignas(16) std::array<typename Tile::WarpSums, kMmaWarps> by_warp_;
};

/// The squares of the output, for the norm. All movers send and receive them, tile by tile.
template <class Tile>
class OutputSquares {
 public:
  TRIVET_DEVICE void open() { exchange_.open(); }

  /// `squares` is the sum over the mover's own columns.
  TRIVET_DEVICE void send(const CudaThread& t, int tile, float squares) {
    if (t.id() == kMmaThreads) exchange_.expect(tile, sizeof(Inbox));
    squares = kernels::sum_lanes<Tile::kTokenMovers>(t, squares);
    OfWarp values;
#pragma unroll
    for (int i = 0; i < kWarpTokens; ++i) values[i] = __shfl_sync(~0U, squares, i * Tile::kTokenMovers);
    const unsigned group = threadIdx.x % 32;
    if (group < kClusterGroups)
      exchange_.send(tile, group, exchange_.inbox(tile)[warp()][blockIdx.x], values);
  }

  TRIVET_DEVICE void wait(int tile) { exchange_.receive(tile); }

  /// The sum of squares of the mover's token. Call it after `wait`.
  TRIVET_DEVICE float total(const CudaThread& t, int tile) const {
    const OfWarp* parts = &exchange_.inbox(tile)[warp()][Tile::slot()];
    const float sum = tree_sum<kClusterGroups / Tile::kTokenMovers>(
        [&](int i) { return parts[i * Tile::kTokenMovers][Tile::row() % kWarpTokens]; });
    return kernels::sum_lanes<Tile::kTokenMovers>(t, sum);
  }

 private:
  static constexpr int kWarpTokens = 32 / Tile::kTokenMovers;
  using OfWarp = kernels::Pack<float, kWarpTokens>;
  using Inbox = std::array<std::array<OfWarp, kClusterGroups>, kMovers / 32>;

  static TRIVET_DEVICE int warp() { return Tile::row() / kWarpTokens; }

  /// Two inboxes suffice: a mover sends tile i once it has read tile i - 1. By then all movers have sent that
  /// tile, and so have read tile i - 2.
  ClusterExchange<Inbox, 2> exchange_;
};

}  // namespace trivet::cuda
