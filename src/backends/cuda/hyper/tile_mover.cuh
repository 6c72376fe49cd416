// A mover's work: loading tiles into local memory, applying the update, and storing the output.
//
// A warp scheduler has only one warp of movers, so nothing hides the latency of a branch. Out-of-range tokens
// and columns are therefore loaded as zeros, go through the same arithmetic, and are not stored.
#pragma once

#include "backends/cuda/hyper/layout.cuh"
#include "backends/cuda/ptx/mma.cuh"
#include "kernels/hyper/update.h"

namespace trivet::cuda {

template <class Tile>
class TileMover {
  using Form = Bf16Streams;
  using StreamValues = kernels::hyper::StreamValues<Form>;
  using Words4 = kernels::Words4;
  static constexpr int kPacks = Tile::kMoverPacks;
  static constexpr int kApart = Tile::kTokenMovers;  ///< from one of a mover's packs to the next

  /// What a token's update needs besides the streams.
  struct Update {
    std::array<Words4, Tile::kStreamPacks> x;
    std::array<Words4, 1 + 4> gates;  ///< post, and the rows of comb
  };

 public:
  /// The tiles in local memory: one to collapse, one to multiply, and one loading. A fourth helps only with
  /// gates and no update, and does not fit beside wide weights.
  static constexpr int kStages = Tile::kHasGates && !Tile::kUpdates && Tile::kTokens == 16 ? 4 : 3;

  /// A mover's part of a token's output.
  using Output = std::array<Form::Values, kPacks>;

  struct Local {
    std::array<typename Tile::Values, kStages> tiles;
    std::array<std::array<Update, Tile::kTokens>, Tile::kUpdates ? kStages - 1 : 0> updates;
  };

  static TRIVET_DEVICE typename Tile::Values& values(Local& local, unsigned tile) {
    return local.tiles[tile % kStages];
  }

  TRIVET_DEVICE TileMover(const HyperPreOp& op, const GroupShare& share, Local& local)
      : op_(op),
        local_(local),
        first_token_(share.first_token + Tile::row()),
        first_pack_(share.first_column / 8 + Tile::slot()),
        tiles_(ceil_div(share.tokens - Tile::row(), int{Tile::kTokens})),
        packs_(std::max(0, ceil_div(share.columns / 8 - Tile::slot(), int{kApart}))) {}

  /// Starts loading a tile, over one that has been collapsed. Call it once for each tile, in order.
  TRIVET_DEVICE void load(int tile) const {
    const int packs = packs_of(tile);
#pragma unroll
    for (int stream = 0; stream < 4; ++stream)
      copy_packs(place(tile, stream), first_in<4>(op_.streams, tile, stream), packs);
    if constexpr (Tile::kUpdates) {
      copy_packs(&update(tile).x[Tile::slot()], first_in<1>(op_.update.x, tile), packs);
      const int i = Tile::slot();
      const float* gates = i == 0 ? kernels::row_at(op_.update.post, token(tile), 4)
                                  : kernels::row_at(op_.update.comb, token(tile), 16) + 4 * (i - 1);
      __syncwarp();
      if (i <= 4) copy(shared_address(&update(tile).gates[i]), gates, tile < tiles_);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  /// Waits for the mover's part of a tile, and updates it. `load` must have been called for all stages but
  /// one.
  TRIVET_DEVICE void complete(int tile) const {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    if constexpr (Tile::kUpdates) {
      __syncwarp();
      const std::array<Words4, 5> words = update(tile).gates;
      const auto* gates = reinterpret_cast<const float*>(&words);
#pragma unroll
      for (int pack = 0; pack < kPacks; ++pack) {
        const StreamValues held = kernels::hyper::updated<CudaThread>(
            Form(op_.shape), {.post = gates, .comb = gates + 4}, 0,
            {update(tile).x[Tile::slot() + pack * kApart]}, get(tile, pack));
#pragma unroll
        for (int stream = 0; stream < 4; ++stream) {
          place(tile, stream)[pack * kApart] = held[stream][0];
          store_if(pack < packs_of(tile), first_in<4>(op_.update.out, tile, stream) + pack * kApart,
                   held[stream][0]);
        }
      }
    }
  }

  /// Waits for the last loads, which bring only zeros but must not outlive the local memory.
  static TRIVET_DEVICE void drain() { asm volatile("cp.async.wait_all;" ::: "memory"); }

  TRIVET_DEVICE StreamValues get(int tile, int pack) const {
    StreamValues held;
#pragma unroll
    for (int stream = 0; stream < 4; ++stream) held[stream][0] = place(tile, stream)[pack * kApart];
    return held;
  }

  /// The tile may be -1, which has nothing to store.
  TRIVET_DEVICE void store(int tile, int pack, const Form::Values& out) const {
    store_if(pack < packs_of(tile), first_in<1>(op_.out, tile) + pack * kApart, Form::narrow(out)[0]);
  }

  /// The mover's part of the norm's weight, or ones if there is no norm.
  TRIVET_DEVICE Output norm_weight() const {
    using enum TensorType;
    // With the type chosen first, all loads are under way at once.
    const auto read = [&](TensorType type) {
      Output weight;
#pragma unroll
      for (int pack = 0; pack < kPacks; ++pack)
        weight[pack] =
            Form::read(op_.norm.weight, type, pack < packs_ ? 8 * (first_pack_ + pack * kApart) : 0);
      return weight;
    };
    if (op_.norm.weight != nullptr) {
      if (op_.norm.type == F32) return read(F32);
      return op_.norm.type == F16 ? read(F16) : read(BF16);
    }
    Output ones;
#pragma unroll
    for (int i = 0; i < 8 * kPacks; ++i) ones[i / 8][i % 8] = 1;
    return ones;
  }

 private:
  /// Copies 16 bytes, or else zeros.
  static TRIVET_DEVICE void copy(uint32_t to, const void* from, bool exists) {
    asm volatile(
        "{ .reg .pred zeros; setp.eq.b32 zeros, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, zeros; }"
        :
        : "r"(to), "l"(from), "r"(int{exists})
        : "memory");
  }

  static TRIVET_DEVICE void copy_packs(Words4* to, const Words4* from, int packs) {
#pragma unroll
    for (int pack = 0; pack < kPacks; ++pack)
      copy(shared_address(to) + pack * kApart * sizeof(Words4), from + pack * kApart, pack < packs);
  }

  static TRIVET_DEVICE void store_if(bool exists, Words4* to, const Words4& words) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v4.b32 [%1], {%2, %3, %4, %5}; }"
                 :
                 : "r"(int{exists}), "l"(to), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
  }

  TRIVET_DEVICE int token(int tile) const { return first_token_ + tile * Tile::kTokens; }
  TRIVET_DEVICE int packs_of(unsigned tile) const {
    return tile < static_cast<unsigned>(tiles_) ? packs_ : 0;
  }

  /// The mover's first pack of a tile, in an array that has kCount streams.
  template <int kCount, class Void>
  TRIVET_DEVICE auto* first_in(Void* array, int tile, int stream = 0) const {
    using Pack = std::conditional_t<std::is_const_v<Void>, const Words4, Words4>;
    const int packs = static_cast<unsigned>(op_.shape.width) / 8;
    return kernels::row_at(static_cast<Pack*>(array) + first_pack_, token(tile), kCount * packs) +
           stream * packs;
  }

  TRIVET_DEVICE Words4* place(int tile, int stream) const {
    return &values(local_, tile)[Tile::row()][Tile::slot()] + stream * Tile::kStreamPacks;
  }

  TRIVET_DEVICE Update& update(unsigned tile) const {
    return local_.updates[tile % (kStages - 1)][Tile::row()];
  }

  const HyperPreOp& op_;
  Local& local_;
  int first_token_;
  int first_pack_;
  int tiles_;  ///< how many tiles have a token for this mover
  int packs_;  ///< how many packs of a token it has
};

}  // namespace trivet::cuda
