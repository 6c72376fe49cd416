// Weights are decoded as in tensor_matmul.cuh. The warps of a work-group share out the slabs of the same
// rows, so that even a small matrix fills the card without sums that pass through global memory.
#include "backends/cuda/narrow_matmul.cuh"

namespace trivet::cuda {
namespace {

/// A band is this many tiles of 16 rows, which share each load of the input.
constexpr int kTiles = 2;

constexpr int bands_in(const kernels::Product& product, const kernels::Part& part) {
  return ceil_div(part.weights.rows, kTiles * (product.gated() ? 8 : 16));
}

TRIVET_DEVICE kernels::RowPair rows_of(const CudaThread& t, const kernels::Product& product, int band,
                                       int tile) {
  return kernels::RowPair::at<8>(product, band * kTiles + tile, t.id() % 32 / 4);
}

/// The chunks of a band that a lane has in flight: one of each of two rows, for every tile.
template <class Format>
class BandLoads {
 public:
  using Decoded = std::array<typename Format::Decoded, 2>;

  TRIVET_DEVICE BandLoads(const CudaThread& t, const kernels::Product& product, const kernels::Part& part)
      : t_(t),
        format_(kernels::format_for<Format>(part.weights.type)),
        chunks_(kernels::chunks_in(product.columns)) {}

  TRIVET_DEVICE void aim(const kernels::Product& product, const kernels::Part& part, int band) {
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i)
      rows_[i] = rows_of(t_, product, band, i / 2).template weights<Format>(product, part, i % 2);
  }

  TRIVET_DEVICE void load(int tile, int slab) {
#pragma unroll
    for (int i = 2 * tile; i < 2 * tile + 2; ++i)
      loaded_[i] = format_.template load<CudaThread>(rows_[i], chunks_, chunk_of(slab));
  }

  TRIVET_DEVICE Decoded decode(int tile, int slab) const {
    return {format_.template decode<CudaThread>(loaded_[2 * tile], chunk_of(slab)),
            format_.template decode<CudaThread>(loaded_[2 * tile + 1], chunk_of(slab))};
  }

 private:
  /// Past the row's end the last chunk is read again, and meets zeros.
  TRIVET_DEVICE int chunk_of(int slab) const { return std::min(4 * slab + t_.id() % 4, chunks_ - 1); }

  CudaThread t_;
  Format format_;
  int chunks_;
  std::array<const std::byte*, 2 * kTiles> rows_;
  std::array<typename Format::Chunk, 2 * kTiles> loaded_;
};

/// A work-group takes bands in turn, for up to kEights x 8 tokens.
template <class Format, int kEights>
struct NarrowMatmul {
  using T = CudaThread;
  /// Fewer warps have more registers each.
  static constexpr int kWarps = Format::kRegisters <= 9 ? 16 : 8;
  static constexpr int kThreads = 32 * kWarps;
  static constexpr int kSums = kTiles * kEights;
  /// The warps' sums for two bands, so that one barrier a band is enough.
  static constexpr int kLocalBytes = 2 * kSums * kThreads * sizeof(Sums);
  static constexpr bool kWaitsItself = true;

  kernels::Product product;
  kernels::StagedInput staged;

  TRIVET_DEVICE void operator()(const T& t) const {
    kernels::run_part<Format>(*this, t, product.part_of(t.group().x));
  }

  template <class F>
  TRIVET_DEVICE void run(const T& t, const kernels::Part& part) const {
    const int warp = t.id() / 32;
    const int slabs = staged.padded_columns / kSlabColumns;
    const int bands = bands_in(product, part);
    int band = t.group().x - part.first_group;
    BandLoads<F> weights(t, product, part);
    weights.aim(product, part, band);
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) weights.load(tile, warp);
    t.wait_for_previous();

    for (int turn = 0; band < bands; band += part.groups, ++turn) {
      const int next_band = band + part.groups;
      AllSums sums{};
      for (int slab = warp; slab < slabs; slab += kWarps) {
        const Input input = load_input(t, slab);
        const bool ends = slab + kWarps >= slabs;
        if (ends) weights.aim(product, part, next_band);
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile) {
          const auto decoded = weights.decode(tile, slab);
          if (!ends || next_band < bands) weights.load(tile, ends ? warp : slab + kWarps);
          multiply<F>(decoded, input, &sums[tile * kEights]);
        }
      }
      auto* const shared = &kernels::element<kernels::Floats4>(t.local(), turn % 2 * kSums * kThreads);
      store(t, part, band, sums, shared, 1 / kernels::kHalfWeightScale<F>);
    }
  }

 private:
  using AllSums = std::array<Sums, kSums>;
  /// A lane's word of each 8 x 8 tile of a slab.
  using Input = std::array<std::array<uint32_t, 16>, kEights>;

  TRIVET_DEVICE Input load_input(const T& t, int slab) const {
    const std::byte* tiles = kernels::row_at(staged.halves, slab, staged.padded_tokens * kSlabBytesPerToken);
    Input input;
#pragma unroll
    for (int i = 0; i < 16 * kEights; ++i)
      input[i / 16][i % 16] = kernels::element<uint32_t>(tiles + i * SlabOrder::kTileBytes, t.id() % 32);
    return input;
  }

  template <class F>
  static TRIVET_DEVICE void multiply(const typename BandLoads<F>::Decoded& weights, const Input& input,
                                     Sums* sums) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const Fragment fragment = fragment_of<F>(weights[0], weights[1], i);
#pragma unroll
      for (int eight = 0; eight < kEights; ++eight)
        mma(sums[eight], fragment, input[eight][2 * i], input[eight][2 * i + 1]);
    }
  }

  /// Warp i adds up every warp's sums[i], and stores them.
  TRIVET_DEVICE void store(const T& t, const kernels::Part& part, int band, const AllSums& sums,
                           kernels::Floats4* shared, float factor) const {
#pragma unroll
    for (int i = 0; i < kSums; ++i) shared[i * kThreads + t.id()] = {sums[i]};
    const int own = t.id() / 32;
    const int token = own % kEights * 8 + t.id() % 4 * 2;
    const auto scales = reinterpret_cast<const kernels::Floats2&>(staged.scales[token]);
    t.barrier();
    if (own >= kSums) return;
    std::array<kernels::Floats2, 2> totals{};
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      const kernels::Floats4 values = shared[own * kThreads + 32 * warp + t.id() % 32];
#pragma unroll
      for (int i = 0; i < 4; ++i) totals[i % 2][i / 2] += values[i];
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) totals[i % 2][i / 2] *= scales[i % 2] * factor;
    const kernels::RowPair rows = rows_of(t, product, band, own / kEights);
    rows.store<T>(
        product, part, totals, [&](int i) { return token + i; }, product.tokens);
  }
};

/// Takes no more work-groups than the number of turns needs. The next staging kernel can then wait on the
/// multiprocessors that stay free, and holds up no work-group of the next product.
template <class Kernel>
void launch_narrow(kernels::Queue& queue, kernels::Product product, const kernels::StagedInput& staged) {
  int bands = 0;
  for (int i = 0; i < product.part_count; ++i) bands += bands_in(product, product.parts[i]);
  // Each further part may round up by one.
  const int turns = ceil_div(bands, std::max(1, queue.resident_groups - (product.part_count - 1)));
  const int groups = product.assign_groups(
      [&](const kernels::Part& part) { return ceil_div(bands_in(product, part), turns); });
  CudaThread::launch(queue, Kernel{product, staged}, {groups}, Kernel::kLocalBytes);
}

}  // namespace

void narrow_matmul(kernels::Queue& queue, const kernels::Product& whole, const kernels::StagedInput& staged) {
  kernels::for_each_format(whole, [&]<class Format>(Format, const kernels::Product& product) {
    if (product.tokens <= 8) return launch_narrow<NarrowMatmul<Format, 1>>(queue, product, staged);
    launch_narrow<NarrowMatmul<Format, 2>>(queue, product, staged);
  });
}

}  // namespace trivet::cuda
