// Small conversions and functions that several kernels share.
#pragma once

#include "kernels/thread.h"

namespace trivet::kernels {

inline constexpr float kLog2E = 1.44269504F;

/// Adding this rounds a small float to an integer, which lands in the low bits of the sum.
inline constexpr float kRounder = 0x1.8p23F;

template <Thread T>
TRIVET_DEVICE float from_f16(uint32_t low_half) {
  return T::unpack_f16(low_half)[0];
}

/// One of a word's four signed bytes.
constexpr float signed_byte(uint32_t word, int index) {
  return static_cast<float>(static_cast<int8_t>(word >> (8 * index)));
}

/// Rounds values * factor, which lie from -127 to 127, to signed bytes.
template <Thread T>
TRIVET_DEVICE Words2 to_int8(const Floats8& values, float factor) {
  Words2 words{};
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    words[i / 4] |= (std::bit_cast<uint32_t>(T::fma(values[i], factor, kRounder)) & 0xFFU) << (i % 4 * 8);
  }
  return words;
}

template <Thread T>
TRIVET_DEVICE int sum_of_bytes(const Words2& words) {
  return T::dot4(words[0], 0x01010101U, T::dot4(words[1], 0x01010101U, 0));
}

template <Thread T>
TRIVET_DEVICE Words4 pack_f16(const Floats8& values, float factor) {
  Words4 words;
#pragma unroll
  for (int i = 0; i < 4; ++i) words[i] = T::pack_f16(values[2 * i] * factor, values[2 * i + 1] * factor);
  return words;
}

template <Thread T>
TRIVET_DEVICE Floats8 unpack_f16(const Words4& words) {
  Floats8 values;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const Floats2 pair = T::unpack_f16(words[i]);
    values[2 * i] = pair[0];
    values[2 * i + 1] = pair[1];
  }
  return values;
}

/// Eight values of a row, from a multiple of 8. Those past its end are zero.
TRIVET_DEVICE Floats8 load_eight(const float* row, int first, int columns) {
  Floats8 values;
  if (columns % 8 == 0 && first < columns) {
    const auto* packs = reinterpret_cast<const Floats4*>(row + first);
    const Floats4 low = packs[0];
    const Floats4 high = packs[1];
    values = {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
  } else {
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = first + i < columns ? row[first + i] : 0.0F;
  }
  return values;
}

template <Thread T>
TRIVET_DEVICE void prefetch_floats(const float* floats, int count) {
  if (floats != nullptr) T::prefetch(reinterpret_cast<const std::byte*>(floats), count / 4 * 16);
}

template <Thread T>
TRIVET_DEVICE float sigmoid(float x) {
  return T::divide(1.0F, 1.0F + T::exp2(-x * kLog2E));
}

template <Thread T>
TRIVET_DEVICE float silu(float x) {
  return T::divide(x, 1.0F + T::exp2(-x * kLog2E));
}

/// addend + ln(1 + e) for e from 0 to 1, without a logarithm: ln(1 + e) = 2 atanh(e / (2 + e)), whose series
/// is short there.
template <Thread T>
TRIVET_DEVICE float add_log1p(float addend, float e) {
  const float z = T::divide(e, 2 + e);
  float series = 2.0F / 13;
#pragma unroll
  for (int power = 11; power > 0; power -= 2)
    series = T::fma(series, z * z, 2.0F / static_cast<float>(power));
  return T::fma(series, z, addend);
}

/// ln(1 + e^x)
template <Thread T>
TRIVET_DEVICE float softplus(float x) {
  return add_log1p<T>(x < 0 ? 0 : x, T::exp2((x < 0 ? x : -x) * kLog2E));
}

/// ln(x), for x from 1.
template <Thread T>
TRIVET_DEVICE float logarithm(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const auto mantissa = std::bit_cast<float>((bits & 0x7FFFFFU) | 0x3F800000U);
  return add_log1p<T>(static_cast<float>((bits >> 23) - 127) * (1 / kLog2E), mantissa - 1);
}

/// The cosine and the sine of any angle.
template <Thread T>
TRIVET_DEVICE Floats2 rotation(float angle) {
  // Range reduction with 2 pi in two parts, which removes whole turns from a large angle without losing its
  // fraction.
  const float turns = T::fma(angle, 0.159154943F, kRounder) - kRounder;
  return T::cos_sin(T::fma(turns, 1.74845553e-7F, T::fma(turns, -6.28318548F, angle)));
}

/// What an RMS norm multiplies its input by, apart from its weight.
template <Thread T>
TRIVET_DEVICE float inverse_rms(float sum_of_squares, int count, float epsilon) {
  return T::rsqrt(sum_of_squares / static_cast<float>(count) + epsilon);
}

}  // namespace trivet::kernels
