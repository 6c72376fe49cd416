// Scales for rounding floats to bytes.
#pragma once

#include "backends/cpu/simd/math.h"

namespace trivet::cpu {

/// The scale that maps the largest magnitude to 127. A NaN or an infinity makes it non-finite, and so reaches
/// the matmul's output. `count` is a multiple of kLanes.
inline float byte_scale(const float* values, int count) {
  // Float magnitudes compare as their bits do, with NaN the largest.
  Ints largest{};
#pragma GCC unroll 8
  for (int i = 0; i < count; i += kLanes) largest = maximum(largest, load<Ints>(values + i) & INT32_MAX);
  return std::bit_cast<float>(largest_lane(largest)) * (1.0F / INT8_MAX);
}

/// 0 for a scale so small that its inverse could overflow.
inline float inverse_of_scale(float scale) { return scale > 1e-37F ? 1 / scale : 0; }

}  // namespace trivet::cpu
