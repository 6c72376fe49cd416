// Arithmetic on the few floats that a thread holds, in a std::array or a Pack.
#pragma once

#include "kernels/thread.h"

namespace trivet::kernels {

template <class Floats>
inline constexpr int kFloatsIn = sizeof(Floats) / sizeof(float);

/// sum + a . b
template <Thread T, class Floats>
TRIVET_DEVICE float add_dot(float sum, const Floats& a, const Floats& b) {
#pragma unroll
  for (int i = 0; i < kFloatsIn<Floats>; ++i) sum = T::fma(a[i], b[i], sum);
  return sum;
}

/// sum + a . b for two pairs of F16 values, in one instruction if the thread context has `dot2`.
template <Thread T>
TRIVET_DEVICE float dot_f16x2(uint32_t a, uint32_t b, float sum) {
  if constexpr (requires { T::dot2(a, b, sum); }) return T::dot2(a, b, sum);
  return add_dot<T>(sum, T::unpack_f16(a), T::unpack_f16(b));
}

/// F16 value `i` of each of two pieces, in one word. This transposes two neighbouring lines.
constexpr uint32_t interleave_f16(const Words4& low, const Words4& high, int i) {
  return i % 2 == 0 ? (low[i / 2] & 0xFFFFU) | (high[i / 2] << 16)
                    : (low[i / 2] >> 16) | (high[i / 2] & 0xFFFF0000U);
}

template <Thread T, class Floats>
TRIVET_DEVICE float sum_of_squares(const Floats& values) {
  return add_dot<T>(0, values, values);
}

/// sum += factor * values
template <Thread T, class Floats>
TRIVET_DEVICE void add_scaled(Floats& sum, float factor, const Floats& values) {
#pragma unroll
  for (int i = 0; i < kFloatsIn<Floats>; ++i) sum[i] = T::fma(factor, values[i], sum[i]);
}

}  // namespace trivet::kernels
