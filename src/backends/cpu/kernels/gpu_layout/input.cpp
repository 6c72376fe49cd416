#include "backends/cpu/kernels/gpu_layout/input.h"

#include "backends/cpu/kernels/rounding.h"

namespace trivet::cpu::gpu_layout {
namespace {

void store_rounded(const float* values, RoundedStep& step, int lane) {
  const float scale = byte_scale(values, kChunk);
  const float inverse = inverse_of_scale(scale);
  std::array<int8_t, kChunk> codes;
  std::array<Floats, 2> sums{};
#pragma GCC unroll 8
  for (int i = 0; i < kChunk; i += kLanes) {
    const Ints rounded = round_to_ints(load<Floats>(values + i) * inverse);
    store_bytes(rounded, &codes[i]);
    sums[i / (kChunk / 2)] += to_floats(rounded);
  }
#pragma GCC unroll 8
  for (size_t w = 0; w < step.codes.size(); ++w) step.codes[w][lane] = load<uint32_t>(&codes[4 * w]);
  const float first = sum_of_lanes(sums[0]);
  const float second = sum_of_lanes(sums[1]);
  step.scale[lane] = scale;
  step.sum[lane] = scale * (first + second);
  step.half_sums[0][lane] = scale * first;
  step.half_sums[1][lane] = scale * second;
}

void store_in_step(const float* values, int chunks, int index, std::byte* input) {
  constexpr std::array<float, kChunk> kZeros{};
  RoundedStep& step = reinterpret_cast<RoundedStep*>(input)[index / kLanes];
  const int lane = index - first_chunk_of(index / kLanes, chunks);
  store_rounded(values, step, lane);
  if (index % kLanes != 0) return;
  for (int spare = 0; spare < lane; ++spare) store_rounded(kZeros.data(), step, spare);
}

/// A chunk with the even columns of each kRun before the odd ones.
template <int kRun>
std::array<float, kChunk> even_first(const float* values) {
  std::array<float, kChunk> reordered;
  for (ptrdiff_t run = 0; run < kChunk; run += kRun) {
    for (ptrdiff_t i = 0; i < kRun / 2; ++i) {
      reordered[run + i] = values[run + 2 * i];
      reordered[run + kRun / 2 + i] = values[run + 2 * i + 1];
    }
  }
  return reordered;
}

template <int kColumns>
void store_in_planes(const float* values, int chunks, int index, std::byte* input) {
  using Piece = std::array<float, kColumns>;
  for (ptrdiff_t plane = 0; plane < kChunk / kColumns; ++plane)
    store(load<Piece>(values + plane * kColumns), input + (plane * chunks + index) * sizeof(Piece));
}

}  // namespace

size_t input_bytes(InputForm form, int chunks) {
  const bool is_rounded = form != InputForm::PlanesOfFour && form != InputForm::PlanesOfEight;
  return is_rounded ? sizeof(RoundedStep) * steps_in(chunks) : sizeof(float) * kChunk * chunks;
}

void store_chunk(InputForm form, const float* values, int chunks, int index, std::byte* input) {
  if (form == InputForm::Rounded) return store_in_step(values, chunks, index, input);
  if (form == InputForm::PlanesOfFour) return store_in_planes<4>(values, chunks, index, input);
  if (form == InputForm::PlanesOfEight) return store_in_planes<8>(values, chunks, index, input);
  const std::array reordered =
      form == InputForm::RoundedEvenFirst ? even_first<kChunk>(values) : even_first<kChunk / 2>(values);
  store_in_step(reordered.data(), chunks, index, input);
}

void store_row(InputForm form, const float* x, int columns, std::byte* input) {
  const int chunks = ceil_div(columns, kChunk);
  const int whole = columns / kChunk;
  for (int index = 0; index < whole; ++index, x += kChunk) store_chunk(form, x, chunks, index, input);
  if (whole == chunks) return;
  std::array<float, kChunk> last{};
  std::copy_n(x, columns % kChunk, last.begin());
  store_chunk(form, last.data(), chunks, whole, input);
}

}  // namespace trivet::cpu::gpu_layout
