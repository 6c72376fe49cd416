// Weights are decoded as in wgmma_matmul.cu. The warps of a work-group share out the slabs of the same
// rows, so that even a small matrix fills the card without sums that pass through global memory.
#include "backends/cuda/tensor_cores/narrow_matmul.cuh"

#include <numeric>

namespace trivet::cuda {

/// A band is this many tiles of 16 rows, which share each load of the input.
constexpr int kTiles = 2;

constexpr int bands_in(const kernels::MatmulArgs& args, const kernels::Part& part) {
  return ceil_div(part.weights.rows, kTiles * (args.gated() ? 8 : 16));
}

TRIVET_DEVICE kernels::RowPair rows_of(const CudaThread& t, const kernels::MatmulArgs& args, int band,
                                       int tile) {
  return kernels::RowPair::at<8>(args, band * kTiles + tile, t.id() % 32 / 4);
}

/// The chunks of a band that a lane has in flight: one of each of two rows, for every tile.
template <class Format>
class BandLoads {
 public:
  using Decoded = std::array<typename Format::Decoded, 2 * kTiles>;

  TRIVET_DEVICE BandLoads(const CudaThread& t, const kernels::MatmulArgs& args, const kernels::Part& part)
      : t_(t),
        format_(kernels::format_for<Format>(part.weights.type)),
        chunks_(kernels::chunks_in(args.columns)) {}

  TRIVET_DEVICE void aim(const kernels::MatmulArgs& args, const kernels::Part& part, int band) {
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i)
      rows_[i] = rows_of(t_, args, band, i / 2).template weights<Format>(args, part, i % 2);
  }

  TRIVET_DEVICE void load(int slab) {
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i)
      loaded_[i] = format_.template load<SlabReader>(rows_[i], chunks_, chunk_of(slab));
  }

  TRIVET_DEVICE Decoded decode(int slab) const {
    const auto one = [&](int i) { return format_.template decode<CudaThread>(loaded_[i], chunk_of(slab)); };
    return {one(0), one(1), one(2), one(3)};
  }

 private:
  /// Past the row's end the last chunk is read again, and multiplied by zeros.
  TRIVET_DEVICE int chunk_of(int slab) const { return std::min(4 * slab + t_.id() % 4, chunks_ - 1); }

  CudaThread t_;
  Format format_;
  int chunks_;
  std::array<const std::byte*, 2 * kTiles> rows_;
  std::array<typename Format::Chunk, 2 * kTiles> loaded_;
};

/// A work-group takes bands in turn, for up to kEights x 8 tokens. It may have a fraction of kThreads.
template <class Format, int kEights>
struct NarrowMatmul {
  using T = CudaThread;
  /// Fewer threads have more registers each.
  static constexpr int kThreads = Format::kRegisters > 9 ? 256 : kEights == 1 ? 512 : 384;
  static constexpr int kSums = kTiles * kEights;
  static constexpr int kFewestThreads = 128;
  static_assert(32 * kSums <= kFewestThreads);
  /// A thread's sums for two bands. Double buffering needs only one barrier for each band.
  static constexpr int kLocalBytesPerThread = 2 * kSums * sizeof(Sums);
  static constexpr bool kOverlapsPrevious = true;

  kernels::MatmulArgs args;
  kernels::StagedInput staged;
  int warps;

  TRIVET_DEVICE void operator()(const T& t) const {
    kernels::run_part<Format>(*this, t, args.part_of(t.group().x));
  }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const kernels::Part& part) const {
    const int warp = t.id() / 32;
    const int slabs = staged.padded_columns / kSlabColumns;
    const int bands = bands_in(args, part);
    int band = t.group().x - part.first_group;
    BandLoads<F> weights(t, args, part);
    weights.aim(args, part, band);
    weights.load(warp);
    t.wait_for_previous();
    Input input = load_input(t, std::min(warp, slabs - 1));
    auto scales = reinterpret_cast<const kernels::Floats2&>(staged.scales[own_token(t)]);
    scales = {{scales[0] / kernels::kF16WeightScale<F>, scales[1] / kernels::kF16WeightScale<F>}};

    for (int turn = 0; band < bands; band += part.groups, ++turn) {
      const int next_band = band + part.groups;
      AllSums sums{};
      for (int slab = warp; slab < slabs; slab += warps) {
        const bool ends = slab + warps >= slabs;
        const int next_slab = ends ? warp : slab + warps;
        const auto decoded = weights.decode(slab);
        if (ends) weights.aim(args, part, next_band);
        if (!ends || next_band < bands) weights.load(next_slab);
        __syncwarp();  // keeps the compiler from delaying the loads
        multiply<F>(decoded, input, sums);
        // At the top of the loop, this load could share a scoreboard with the next weights, and so wait for
        // them.
        input = load_input(t, next_slab);
      }
      auto* const shared = &kernels::element<kernels::Floats4>(t.local(), turn % 2 * kSums * 32 * warps);
      store(t, part, band, sums, shared, scales);
    }
  }

 private:
  using AllSums = std::array<Sums, kSums>;
  /// A lane's word of each 8 x 8 tile of a slab.
  using Input = std::array<std::array<uint32_t, 16>, kEights>;

  /// The first of the two tokens that a lane stores.
  static TRIVET_DEVICE int own_token(const T& t) { return t.id() / 32 % kEights * 8 + t.id() % 4 * 2; }

  TRIVET_DEVICE Input load_input(const T& t, int slab) const {
    const std::byte* tiles = kernels::row_at(staged.f16s, slab, staged.padded_tokens * kSlabBytesPerToken);
    Input input;
#pragma unroll
    for (int i = 0; i < 16 * kEights; ++i)
      input[i / 16][i % 16] = kernels::element<uint32_t>(tiles + i * SlabOrder::kTileBytes, t.id() % 32);
    return input;
  }

  template <class F>
  static TRIVET_DEVICE void multiply(const typename BandLoads<F>::Decoded& weights, const Input& input,
                                     AllSums& sums) {
#pragma unroll
    for (int i = 0; i < 8 * kTiles; ++i) {
      const int step = i / kTiles;
      const int tile = i % kTiles;
      const Fragment fragment = fragment_of<F>(weights[2 * tile], weights[2 * tile + 1], step);
#pragma unroll
      for (int eight = 0; eight < kEights; ++eight)
        mma(sums[tile * kEights + eight], fragment, input[eight][2 * step], input[eight][2 * step + 1]);
    }
  }

  /// Warp i adds up every warp's sums[i], and stores them.
  TRIVET_DEVICE void store(const T& t, const kernels::Part& part, int band, const AllSums& sums,
                           kernels::Floats4* shared, const kernels::Floats2& scales) const {
#pragma unroll
    for (int i = 0; i < kSums; ++i) shared[(t.id() / 32 * kSums + i) * 32 + t.id() % 32] = {sums[i]};
    const int own = t.id() / 32;
    t.barrier();
    if (own >= kSums) return;
    std::array<kernels::Floats2, 2> totals{};
#pragma unroll 4
    for (int warp = 0; warp < warps; ++warp) {
      const kernels::Floats4 values = shared[warp * kSums * 32 + t.id()];
#pragma unroll
      for (int i = 0; i < 4; ++i) totals[i % 2][i / 2] += values[i];
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) totals[i % 2][i / 2] *= scales[i % 2];
    const auto token_of = [&](int i) { return own_token(t) + i; };
    const kernels::RowPair rows = rows_of(t, args, band, own / kEights);
    rows.store<T>(args, part, totals, token_of, args.tokens);
  }
};

/// Warps that share a barrier fall into step, and then all wait for memory at once. So a multiprocessor gets
/// as many small work-groups as it can have without taking more bands in all.
template <class Kernel>
void launch_narrow(kernels::Queue& queue, kernels::MatmulArgs args, const kernels::StagedInput& staged) {
  int bands = 0;
  for (int i = 0; i < args.part_count; ++i) bands += bands_in(args, args.parts[i]);
  // Each part after the first may need one more work-group, through rounding.
  const int share = ceil_div(bands, std::max(1, queue.resident_groups - (args.part_count - 1)));
  const int together = std::gcd(share, Kernel::kThreads / Kernel::kFewestThreads);
  const int groups = args.assign_groups(
      [&](const kernels::Part& part) { return ceil_div(bands_in(args, part), share / together); });
  const int threads = Kernel::kThreads / together;
  CudaThread::launch(queue, Kernel{args, staged, threads / 32}, {groups},
                     threads * Kernel::kLocalBytesPerThread, threads);
}

void narrow_matmul(kernels::Queue& queue, const kernels::MatmulArgs& whole,
                   const kernels::StagedInput& staged) {
  kernels::for_each_format(whole, [&]<class Format>(Format, const kernels::MatmulArgs& args) {
    if (args.tokens <= 8) return launch_narrow<NarrowMatmul<Format, 1>>(queue, args, staged);
    launch_narrow<NarrowMatmul<Format, 2>>(queue, args, staged);
  });
}

}  // namespace trivet::cuda
