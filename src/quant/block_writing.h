// What the encoders of several formats share.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "base/half.h"

namespace trivet::encoding {

using Weights = std::span<const float>;

/// Converts to F16, rounding away from zero, so that a block's scale still covers its largest group.
inline uint16_t f16_at_least(float value) {
  const uint16_t half = float_to_half(value);
  return std::abs(half_to_float(half)) < std::abs(value) ? half + 1 : half;
}

inline int nearest_multiple(float value, float unit) {
  return unit == 0 ? 0 : static_cast<int>(std::lrint(value / unit));
}

inline void put_bits(uint8_t& byte, int value, int bits, int shift) {
  byte |= (value & ((1 << bits) - 1)) << shift;
}

}  // namespace trivet::encoding
