// Moves values between lanes, so that each lane comes to hold one record or one sum.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "backends/cpu/simd/math.h"

namespace trivet::cpu {

/// 0, 1, 2 and so on.
inline Words lane_numbers() {
  return []<uint32_t... kLane>(std::integer_sequence<uint32_t, kLane...>) { return Words{kLane...}; }
  (std::make_integer_sequence<uint32_t, kLanes>());
}

#if defined(__AVX2__) && !defined(__AVX512F__)

// AVX2 shuffles two vectors cheaply only within their halves. So the low halves take the first half of the
// memory and the high halves the second, and the halves never meet.

/// One of the `count` vectors at `from`, in the order that `every_other` expects.
inline Words load_part(const std::byte* from, ptrdiff_t part, ptrdiff_t count) {
  const auto* halves = reinterpret_cast<const __m128i_u*>(from);
  return std::bit_cast<Words>(_mm256_loadu2_m128i(halves + count + part, halves + part));
}

template <int kFirst>
Words every_other(Words a, Words b) {
  return std::bit_cast<Words>(
      _mm256_shuffle_ps(std::bit_cast<Floats>(a), std::bit_cast<Floats>(b), kFirst == 0 ? 0x88 : 0xDD));
}

#else

inline Words load_part(const std::byte* from, ptrdiff_t part, ptrdiff_t /*count*/) {
  return load<Words>(from + part * sizeof(Words));
}

/// Every other word of `a` and then of `b`, from word kFirst.
template <int kFirst>
Words every_other(Words a, Words b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, (2 * kLane + kFirst)...);
  }
  (std::make_integer_sequence<int, kLanes>());
}

#endif

/// Reads a record of kWords words for each lane. Vector w of the result has word w of every record.
template <int kWords>
[[gnu::always_inline]] inline std::array<Words, kWords> load_records(const std::byte* from) {
  if constexpr (kWords == 1) {
    return {load<Words>(from)};
  } else {
    const Words a = load_part(from, 0, kWords);
    const Words b = load_part(from, 1, kWords);
    const Words even = every_other<0>(a, b);
    const Words odd = every_other<1>(a, b);
    if constexpr (kWords == 2) {
      return {even, odd};
    } else {
      static_assert(kWords == 4);
      const Words c = load_part(from, 2, kWords);
      const Words d = load_part(from, 3, kWords);
      const Words later_even = every_other<0>(c, d);
      const Words later_odd = every_other<1>(c, d);
      return {every_other<0>(even, later_even), every_other<0>(odd, later_odd),
              every_other<1>(even, later_even), every_other<1>(odd, later_odd)};
    }
  }
}

/// Transposes kLanes vectors, by exchanging ever smaller blocks across the diagonal.
template <int kBlock = kLanes / 2>
[[gnu::always_inline]] inline void transpose(std::array<Floats, kLanes>& rows) {
  const auto exchange =
      []<int... kLane>(Floats & upper, Floats & lower, std::integer_sequence<int, kLane...>) {
    const Floats before = upper;
    upper =
        __builtin_shufflevector(before, lower, ((kLane & kBlock) == 0 ? kLane : kLanes + kLane - kBlock)...);
    lower =
        __builtin_shufflevector(before, lower, ((kLane & kBlock) == 0 ? kLane + kBlock : kLanes + kLane)...);
  };
#pragma GCC unroll 16
  for (int row = 0; row < kLanes; ++row) {
    if ((row & kBlock) == 0)
      exchange(rows[row], rows[row | kBlock], std::make_integer_sequence<int, kLanes>());
  }
  if constexpr (kBlock > 1) transpose<kBlock / 2>(rows);
}

/// Lane i of the result is the sum of the lanes of `vectors[i]`, for kLanes vectors.
template <int kCount = kLanes>
[[gnu::always_inline]] inline Floats sum_each(const Floats* vectors) {
  if constexpr (kCount == 1) {
    return *vectors;
  } else {
    constexpr int kHalf = kCount / 2;
    const Floats first = sum_each<kHalf>(vectors);
    const Floats second = sum_each<kHalf>(vectors + kHalf);
    const auto takes_first = (lane_numbers() & kHalf) == 0;
    return (takes_first ? first : second) + swap_lanes<kHalf>(takes_first ? second : first);
  }
}

}  // namespace trivet::cpu
