#include "backends/cpu/kernels/gpu_layout/multiply.h"

#include "backends/cpu/gpu_chunks.h"
#include "backends/cpu/kernels/gpu_layout/codebook_formats.h"
#include "backends/cpu/kernels/narrow_floats.h"
#include "backends/cpu/kernels/prefetch.h"

namespace trivet::cpu::gpu_layout {
namespace {

using Inputs = RowKernel::Inputs;

/// [token][row] for kLanes rows. Each vector's lanes are yet to be added up.
using LaneSums = std::array<std::array<Floats, kLanes>, kTileTokens>;

/// One row's work: it adds the row's product with input t to `sums[t][index]`.
struct RowWork {
  const std::byte* row;
  const std::byte* ahead;  ///< the row to prefetch meanwhile
  Inputs inputs;
  LaneSums& sums;
  int index;
};

template <class Weights>
Floats product(const Weights& weights, const RoundedStep& x) {
  std::array<ByteDot<Weights::kBits>, 2> halves;
#pragma GCC unroll 8
  for (int w = 0; w < 8; ++w) halves[w / 4].add(w % 4, weights.codes[w], load<Words>(&x.codes[w]));
  const auto scale = load<Floats>(&x.scale);
  if constexpr (Weights::kScales == 1) {
    return multiply_add(to_floats(halves[0].total() + halves[1].total()), weights.scales[0] * scale,
                        weights.offsets[0] * load<Floats>(&x.sum));
  } else {
    const Floats codes = multiply_add(to_floats(halves[0].total()), weights.scales[0],
                                      to_floats(halves[1].total()) * weights.scales[1]);
    const Floats offsets = multiply_add(weights.offsets[0], load<Floats>(&x.half_sums[0]),
                                        weights.offsets[1] * load<Floats>(&x.half_sums[1]));
    return multiply_add(codes, scale, offsets);
  }
}

template <class Weights>
void add_step(const Weights& weights, int step, const RowWork& work) {
  for (size_t t = 0; t < work.inputs.size(); ++t)
    work.sums[t][work.index] += product(weights, reinterpret_cast<const RoundedStep*>(work.inputs[t])[step]);
}

/// For rows of at least one step, in a format that has a vector decoder.
template <class Format>
void add_quantized_row(const RowKernel& kernel, const RowWork& work) {
  constexpr auto kStepBytes = static_cast<ptrdiff_t>(ceil_div(row_bytes(Format::kType, 256) * kLanes, 8));
  for (int step = 0; step < steps_in(kernel.chunks); ++step) {
#pragma GCC unroll 16
    for (ptrdiff_t line = 0; line < kStepBytes; line += kCacheLine)
      prefetch(work.ahead + step * kStepBytes + line);
    add_step(Format::decode({work.row, kernel.chunks, first_chunk_of(step, kernel.chunks)}), step, work);
  }
}

/// For any quantized row. It decodes one chunk at a time, too slowly for prefetching to matter.
void add_any_row(const RowKernel& kernel, const RowWork& work) {
  const int spare = std::max(0, kLanes - kernel.chunks);
  std::array<DecodedChunk, kLanes> decoded;
  for (int step = 0; step < steps_in(kernel.chunks); ++step) {
    decode_gpu_chunks(kernel.type, work.row, kernel.chunks, first_chunk_of(step, kernel.chunks) + spare,
                      std::span(decoded).subspan(spare));
    StepWeights<8, 2> weights{};
    for (int lane = spare; lane < kLanes; ++lane) {
      const DecodedChunk& chunk = decoded[lane];
#pragma GCC unroll 8
      for (int w = 0; w < 8; ++w) weights.codes[w][lane] = chunk.codes[w] ^ in_each_byte(kSignedByteZero);
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        weights.scales[half][lane] = chunk.scales[half];
        weights.offsets[half][lane] = chunk.offsets[half] - kSignedByteZero * chunk.scales[half];
      }
    }
    add_step(weights, step, work);
  }
}

/// The input has the row's order, so the planes need no regard.
template <TensorType kType>
void add_float_row(const RowKernel& kernel, const RowWork& work) {
  constexpr auto kValueBytes = static_cast<ptrdiff_t>(row_bytes(kType, 1));
  for (size_t t = 0; t < work.inputs.size(); ++t) {
    std::array<Floats, 2> sums{};
    for (ptrdiff_t first = 0; first < ptrdiff_t{kernel.chunks} * kChunk; first += kChunk) {
#pragma GCC unroll 8
      for (ptrdiff_t i = 0; i < kChunk; i += kLanes) {
        if (i * kValueBytes % kCacheLine == 0) prefetch(work.ahead + (first + i) * kValueBytes);
        const std::byte* from = work.row + (first + i) * kValueBytes;
        const Floats weights = kType == TensorType::F32
                                   ? load<Floats>(from)
                                   : load_narrow(kType, reinterpret_cast<const uint16_t*>(from));
        Floats& sum = sums[i / kLanes % 2];
        sum = multiply_add(weights, load<Floats>(work.inputs[t] + (first + i) * sizeof(float)), sum);
      }
    }
    work.sums[t][work.index] += sums[0] + sums[1];
  }
}

template <auto kAddRow>
[[gnu::flatten]] void multiply_tile(const RowKernel& shared_kernel, const Tile& tile, const std::byte* next,
                                    Inputs inputs, TileSums& sums) {
  const RowKernel kernel = shared_kernel;  // A copy can stay in registers.
  for (int first = 0; first < kTileRows; first += kLanes) {
    LaneSums lane_sums;
    for (int index = 0; index < kLanes; ++index) {
      for (size_t t = 0; t < inputs.size(); ++t) lane_sums[t][index] = Floats{};
      const int row = first + index;
      if (row >= tile.rows) continue;
      const int later = row + kernel.rows_ahead;
      const std::byte* ahead =
          later < tile.rows ? tile.data + later * kernel.stride : next + (later - tile.rows) * kernel.stride;
      kAddRow(kernel, {tile.data + row * kernel.stride, ahead, inputs, lane_sums, index});
    }
    for (size_t t = 0; t < inputs.size(); ++t) sums[t][first / kLanes] = sum_each(lane_sums[t].data());
  }
}

/// Sets the kernel's function if one of the formats is its type.
template <class... Formats>
void choose_among(RowKernel& kernel) {
  const auto choose = [&]<class Format>() {
    if (file_type_of(kernel.type) != Format::kType) return;
    kernel.form = Format::kForm;
    kernel.function = multiply_tile<add_quantized_row<Format>>;
  };
  (choose.template operator()<Formats>(), ...);
}

void choose_vector_decoder(RowKernel& kernel) {
  using Type = TensorType;
  choose_among<Q8_0, Q4_0, Q5_0, WithMinimums<Type::Q4_K, 4>, WithMinimums<Type::Q5_K, 5>, Q6_K, MXFP4,
               IQ4_NL, IQ4_XS, WithOffset<Type::Q4_1, 4>, WithOffset<Type::Q5_1, 5>, Q2_K, Q3_K, NVFP4,
               LowBits<Type::Q2_0, 2>, LowBits<Type::Q1_0, 1>, FromCodebook<Type::IQ3_S, BlockIQ3_S>,
               FromCodebook<Type::IQ3_XXS, BlockIQ3_XXS>, FromCodebook<Type::IQ2_S, BlockIQ2_S>,
               FromCodebook<Type::IQ2_XS, BlockIQ2_XS>, FromCodebook<Type::IQ2_XXS, BlockIQ2_XXS>,
               FromCodebook<Type::IQ1_M, BlockIQ1_M>, FromCodebook<Type::IQ1_S, BlockIQ1_S>>(kernel);
}

}  // namespace

RowKernel::RowKernel(TensorType format, int columns)
    : type(format),
      chunks(ceil_div(columns, kChunk)),
      stride(static_cast<ptrdiff_t>(gpu_row_stride(format, columns))),
      rows_ahead(static_cast<int>(std::min<ptrdiff_t>(ceil_div(kPrefetchDistance, stride), kTileRows))) {
  if (type == TensorType::F32) {
    form = InputForm::PlanesOfFour;
    function = multiply_tile<add_float_row<TensorType::F32>>;
  } else if (type == TensorType::F16) {
    form = InputForm::PlanesOfEight;
    function = multiply_tile<add_float_row<TensorType::F16>>;
  } else if (type == TensorType::BF16) {
    form = InputForm::PlanesOfEight;
    function = multiply_tile<add_float_row<TensorType::BF16>>;
  } else {
    function = multiply_tile<add_any_row>;
    if (chunks >= kLanes) choose_vector_decoder(*this);
  }
}

}  // namespace trivet::cpu::gpu_layout
