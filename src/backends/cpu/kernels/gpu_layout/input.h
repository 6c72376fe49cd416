// A token's activations, in the order in which a row in the GPUs' layout has its weights.
//
// As on a GPU, a lane works on one chunk of 32 columns. The lanes of a vector take neighbouring chunks, which
// we call a step. If the chunks do not fill the last step, that step moves back to end with the row, and its
// spare lanes get activations of zero. Thus no load goes past a plane.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/simd/vectors.h"
#include "base/arithmetic.h"

namespace trivet::cpu::gpu_layout {

inline constexpr int kChunk = 32;

constexpr int steps_in(int chunks) { return ceil_div(chunks, kLanes); }

/// The chunk of a step's first lane. It is negative if the row is shorter than a step.
constexpr int first_chunk_of(int step, int chunks) { return std::min(step * kLanes, chunks - kLanes); }

/// Activations rounded to 8 bits, each `scale * code`. The sums let a kernel apply a format's offsets once
/// for each chunk. The members are arrays, since threads write different lanes at the same time.
struct RoundedStep {
  template <class T>
  using Lanes = std::array<T, kLanes>;

  std::array<Lanes<uint32_t>, 8> codes;  ///< four signed bytes each
  Lanes<float> scale;
  Lanes<float> sum;
  std::array<Lanes<float>, 2> half_sums;
};

enum class InputForm : uint8_t {
  Rounded,                 ///< RoundedSteps
  RoundedEvenFirst,        ///< the same, with a chunk's 16 even columns before its odd ones
  RoundedEvenFirstByHalf,  ///< the same within each half of a chunk
  PlanesOfFour,            ///< f32, in planes that each have four columns of every chunk
  PlanesOfEight,
};

/// A multiple of a vector's size.
size_t input_bytes(InputForm form, int chunks);

/// Writes chunk `index` of an input from its 32 values. Threads may write different chunks at the same time.
void store_chunk(InputForm form, const float* values, int chunks, int index, std::byte* input);

/// Writes a whole input from the row `x`.
void store_row(InputForm form, const float* x, int columns, std::byte* input);

}  // namespace trivet::cpu::gpu_layout
