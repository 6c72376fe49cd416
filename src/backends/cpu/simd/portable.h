// The SIMD primitives in portable code. The comments here also specify those of the other instruction sets.
#pragma once

#include "backends/cpu/simd/vectors.h"
#include "base/half.h"

namespace trivet::cpu {

/// The tokens that a kernel takes at once. With two vectors of sums each, they fill the registers.
inline constexpr int kIntegerTileTokens = 4;
inline constexpr int kFloatTileTokens = 4;

inline Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }

/// Widens a vector's worth of 16-bit integers.
inline Words load_shorts(const void* from) {
  using Shorts = uint16_t __attribute__((vector_size(2 * kLanes)));
  return __builtin_convertvector(load<Shorts>(from), Words);
}

/// Widens a vector's worth of signed bytes.
inline Ints load_bytes(const int8_t* from) { return Ints{from[0], from[1], from[2], from[3]}; }

/// Narrows values from -128 to 127.
inline void store_bytes(Ints value, int8_t* to) {
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = static_cast<int8_t>(value[lane]);
}

/// Widens a vector's worth of F16 values.
inline Floats load_f16(const void* from) {
  const Words half = load_shorts(from);
  const Words magnitude = half & 0x7FFFU;
  const auto subnormal = std::bit_cast<Words>(to_floats(magnitude) * 0x1p-24F);
  const Words normal = (magnitude << 13) + (magnitude >= 0x7C00U ? splat(224U << 23) : splat(112U << 23));
  return std::bit_cast<Floats>((magnitude < 0x400U ? subnormal : normal) | ((half & 0x8000U) << 16));
}

/// Narrows to F16, ties to even.
inline void store_f16(Floats value, uint16_t* to) {
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = float_to_half(value[lane]);
}

/// Multiplies signed bytes, and adds neighbouring products. No byte of `x` is -128.
inline Pairs multiply_signed_bytes(Words codes, Words x) {
  const auto low = [](Words bytes) { return std::bit_cast<Pairs>((bytes << 8) & 0xFF00FF00U) >> 8; };
  const auto high = [](Words bytes) { return std::bit_cast<Pairs>(bytes) >> 8; };
  return low(codes) * low(x) + high(codes) * high(x);
}

/// The same for `codes` from 0 to 127.
inline Pairs multiply_bytes(Words codes, Words x) { return multiply_signed_bytes(codes, x); }

/// Adds each lane's two numbers.
inline Ints add_pairs(Pairs pairs) {
  const auto both = std::bit_cast<Words>(pairs);
  return (std::bit_cast<Ints>(both << 16) >> 16) + (std::bit_cast<Ints>(both) >> 16);
}

}  // namespace trivet::cpu
