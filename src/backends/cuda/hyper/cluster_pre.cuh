// A whole HyperPreOp on four BF16 streams in one launch, which reads the streams once.
//
// The weights are too large for one multiprocessor, so a cluster divides the columns, and each work-group
// keeps its part. Warps are specialized, and tiles of tokens pass between the two kinds:
//
// 1. Movers load a tile into local memory, apply the update, and hand it over.
// 2. MMA warps multiply it by the weights, and send the sums to the cluster.
// 3. Movers collapse the tile's streams into one row after handing over the next tile. They store that row
// another tile later, when the cluster has added up the squares for the norm.
//
// The first MMA warp also computes the gates post and comb, which the collapse does not need.
#pragma once

#include "backends/cuda/hyper/gates.cuh"
#include "backends/cuda/hyper/mma_weights.cuh"
#include "backends/cuda/hyper/sums.cuh"
#include "backends/cuda/hyper/tile_mover.cuh"
#include "kernels/hyper/collapse.h"

namespace trivet::cuda {

template <class Tile>
struct ClusterPre {
  using T = CudaThread;
  using Form = Bf16Streams;
  using Mover = TileMover<Tile>;
  using Output = typename Mover::Output;

  static constexpr int kThreads = kMmaThreads + kMovers;
  static constexpr bool kOverlapsPrevious = true;

  struct Local {
    typename Mover::Local mover;
    StreamSums<Tile> sums;
    OutputSquares<Tile> output_squares;
    typename RowGates<Tile>::Local gates;
    typename StripWeights<Tile>::Overflow weights;
  };

  HyperPreOp op;
  int group_columns;
  int cluster_tokens;
  MeanSquare stream_mean;
  MeanSquare output_mean;

  TRIVET_DEVICE void operator()([[maybe_unused]] const T& t) const {
#if __CUDA_ARCH__ >= 900
    const int first_token = t.group().y * cluster_tokens;
    const int first_column = t.group().x * group_columns;
    const GroupShare share{first_token, std::min(cluster_tokens, op.shape.tokens - first_token), first_column,
                           std::min(group_columns, op.shape.width - first_column)};
    prefetch_weights(t);
    prefetch_first_tile(t, share);
    // The shuffle keeps the address in an ordinary register. Otherwise each use would reread a special
    // register.
    auto& local =
        *static_cast<Local*>(__cvta_shared_to_generic(__shfl_sync(~0U, shared_address(t.local()), 0)));
    local.sums.open();
    local.output_squares.open();
    sync_cluster();
    t.wait_for_previous();
    if (t.id() < kMmaThreads) {
      multiply_tiles(share, local);
    } else {
      move_tiles(t, share, local);
    }
#endif
  }

  TRIVET_DEVICE void multiply_tiles(const GroupShare& share, Local& local) const {
    const RowGates<Tile> gates(op.gates, share, local.gates);
    const StripWeights<Tile> weights(local.weights, op, share.first_column);
    const int tiles = Tile::count(share.tokens);
#pragma unroll 1
    for (int tile = 0;; ++tile) {
      if (tile < tiles) {
        take_over(tile);
        weights.multiply(Mover::values(local.mover, tile), local.sums.of_warp());
        sync_mma_warps();
        local.sums.add_up(tile);
      }
      if (gates.has_token(tile - 1))
        gates.take(tile - 1, local.sums.of_own_row(tile - 1, gates.sum_index()), stream_mean);
      if (tile == tiles) return;
      sync_mma_warps();
      local.sums.send(tile);
    }
  }

  TRIVET_DEVICE void move_tiles(const T& t, const GroupShare& share, Local& local) const {
    const Mover mover(op, share, local.mover);
    const kernels::hyper::PreGate<T> gate(op.gates, t.id() % 4);
    // The last of these loads comes after the wait for the norm's weight, so that it holds up nothing else.
    for (int tile = 0; tile < Mover::kStages - 2; ++tile) mover.load(tile);
    const Output norm_weight = mover.norm_weight();
    mover.load(Mover::kStages - 2);

    const bool has_norm = op.norm.weight != nullptr;
    Output out{};
    const auto store = [&](int tile) {
      if (has_norm && tile >= 0) local.output_squares.wait(tile);
      const float squares = local.output_squares.total(t, tile);
      const float factor = has_norm ? output_mean.inverse_root(squares) : 1;
#pragma unroll
      for (int pack = 0; pack < Tile::kMoverPacks; ++pack)
        mover.store(tile, pack, kernels::hyper::normalized(out[pack], factor, norm_weight[pack]));
    };
    const auto squares_of = [&](int pack) { return kernels::sum_of_squares<T>(out[pack]); };

    const int tiles = Tile::count(share.tokens);
#pragma unroll 1
    for (int tile = -1; tile < tiles; ++tile) {
      if (tile + 1 < tiles) {
        mover.complete(tile + 1);
        hand_over(tile + 1);
      }
      if (tile >= 0) {
        const std::array<float, 4> pre = local.sums.pre(tile, gate, stream_mean);
        store(tile - 1);
#pragma unroll
        for (int pack = 0; pack < Tile::kMoverPacks; ++pack)
          out[pack] = kernels::hyper::collapsed<T>(Form(op.shape), pre, mover.get(tile, pack));
        if (has_norm) local.output_squares.send(t, tile, tree_sum<Tile::kMoverPacks>(squares_of));
      }
      mover.load(tile + Mover::kStages);
    }
    store(tiles - 1);
    Mover::drain();
  }

  static TRIVET_DEVICE void sync_mma_warps() {
    asm volatile("bar.sync 1, %0;" ::"n"(kMmaThreads) : "memory");
  }

  /// The movers are at most two tiles ahead, so two barriers take turns.
  static TRIVET_DEVICE void hand_over(int tile) {
    asm volatile("bar.arrive %0, %1;" ::"r"(2 + (tile & 1)), "n"(kThreads) : "memory");
  }

  static TRIVET_DEVICE void take_over(int tile) {
    asm volatile("bar.sync %0, %1;" ::"r"(2 + (tile & 1)), "n"(kThreads) : "memory");
  }

  /// The clusters take turns to prefetch the weights, one stream's part of a row at a time.
  TRIVET_DEVICE void prefetch_weights(const T& t) const {
    const int row = t.id() / 32 * kClusterGroups + t.group().x;
    if (t.id() % 32 == 0 && t.group().y == row % gridDim.y && row < 4 * op.mixes()) {
      kernels::prefetch_floats<T>(kernels::row_at(op.weights, row, op.shape.width), op.shape.width);
    }
  }

  /// Each work-group prefetches one token of the first tile. Prefetching more would delay the weights.
  TRIVET_DEVICE void prefetch_first_tile(const T& t, const GroupShare& share) const {
    const int row = t.group().x;
    if (t.id() != kMmaThreads || row >= std::min(share.tokens, int{Tile::kTokens})) return;
    const int64_t first = int64_t{share.first_token + row} * op.shape.width;
    Form::prefetch(op.streams, 4 * first, 4 * op.shape.width);
    if constexpr (Tile::kUpdates) Form::prefetch(op.update.x, first, op.shape.width);
  }
};

}  // namespace trivet::cuda
