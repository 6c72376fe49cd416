// Functions that are written once over the primitives.
#pragma once

#include <initializer_list>
#include <utility>

#include "backends/cpu/simd/primitives.h"

namespace trivet::cpu {

template <class Vector>
Vector maximum(Vector a, Vector b) {
  return a > b ? a : b;
}

/// Exchanges the lanes that lie kDistance apart, a power of two.
template <int kDistance, class Vector>
Vector swap_lanes(Vector value) {
  return [value]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(value, value, (kLane ^ kDistance)...);
  }
  (std::make_integer_sequence<int, kLanes>());
}

/// Combines all lanes, always in one order.
template <int kDistance = kLanes / 2, class Vector, class Combine>
auto reduce(Vector value, Combine combine) {
  if constexpr (kDistance == 0) {
    return value[0];
  } else {
    return reduce<kDistance / 2>(combine(value, swap_lanes<kDistance>(value)), combine);
  }
}

inline float sum_of_lanes(Floats value) {
  return reduce(value, [](Floats a, Floats b) { return a + b; });
}

template <class Vector>
auto largest_lane(Vector value) {
  return reduce(value, [](Vector a, Vector b) { return maximum(a, b); });
}

/// To the nearest integer, ties to even, for magnitudes below 2^22.
inline Ints round_to_ints(Floats value) {
  // Floats of this size lie 1 apart, so the addition does the rounding.
  const Floats shift = splat(0x1.8p23F);
  return std::bit_cast<Ints>(std::bit_cast<Words>(value + shift) - std::bit_cast<Words>(shift));
}

/// e^x for x up to 0, within 3e-7 of itself. It is 0 below e^-60, so that products with it do not turn
/// subnormal, which is slow.
inline Floats exp_of_negative(Floats x) {
  constexpr float kLog2E = 1.44269504F;
  // ln 2 in two parts, the first so short that its multiples are exact.
  constexpr float kLn2High = 0.693359375F;
  constexpr float kLn2Low = -2.12194440e-4F;

  const Ints exponent = round_to_ints(x * kLog2E);
  const Floats whole = to_floats(exponent);
  const Floats rest = multiply_add(whole, splat(-kLn2Low), multiply_add(whole, splat(-kLn2High), x));
  Floats series = splat(1.0F / 720);
#pragma GCC unroll 6
  for (const float factor : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = multiply_add(series, rest, splat(factor));
  }
  const auto power_of_two = std::bit_cast<Floats>((std::bit_cast<Words>(exponent) + 127) << 23);
  return x < -60.0F ? Floats{} : series * power_of_two;
}

/// 1 / (1 + e^-x).
inline Floats sigmoid(Floats x) {
  const Floats decay = exp_of_negative(x < 0.0F ? x : -x);
  return (x < 0.0F ? decay : splat(1.0F)) / (1.0F + decay);
}

/// x / (1 + e^-exponent).
inline Floats times_sigmoid(Floats x, Floats exponent) {
  const Floats decay = exp_of_negative(exponent < 0.0F ? exponent : -exponent);
  return (exponent < 0.0F ? x * decay : x) / (1.0F + decay);
}

inline Floats silu(Floats x) { return times_sigmoid(x, x); }

}  // namespace trivet::cpu
