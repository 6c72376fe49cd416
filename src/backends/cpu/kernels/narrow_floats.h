// Vectors of F16 or BF16 values in memory.
#pragma once

#include "backends/cpu/simd/primitives.h"
#include "ops/value_types.h"

namespace trivet::cpu {

inline Floats load_narrow(TensorType type, const uint16_t* from) {
  return type == TensorType::F16 ? load_f16(from) : std::bit_cast<Floats>(load_shorts(from) << 16);
}

/// Rounds to F16 or BF16, with ties to even.
inline void store_narrow(TensorType type, Floats value, uint16_t* to) {
  if (type == TensorType::F16) return store_f16(value, to);
  using Shorts = uint16_t __attribute__((vector_size(2 * kLanes)));
  const auto bits = std::bit_cast<Words>(value);
  const Words rounded = (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
  store(__builtin_convertvector((bits & 0x7FFFFFFFU) > 0x7F800000U ? splat(0x7FFFU) : rounded, Shorts), to);
}

}  // namespace trivet::cpu
