// Vectors as wide as the instruction set's registers. The compiler gives them their operators.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace trivet::cpu {

#if defined(__AVX512F__)
inline constexpr int kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
/// Each lane holds four bytes, or raw bits.
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
/// Each lane holds two 16-bit numbers.
using Pairs = int16_t __attribute__((vector_size(4 * kLanes)));

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(const T& value, void* to) {
  std::memcpy(to, &value, sizeof value);
}

/// Reads no more than `count` floats, and fills any lanes beyond them with zero.
inline Floats load_up_to(int count, const float* from) {
  if (count >= kLanes) return load<Floats>(from);
  Floats value{};
  if (count > 0) std::memcpy(&value, from, count * sizeof(float));
  return value;
}

inline void store_up_to(int count, Floats value, float* to) {
  if (count >= kLanes) return store(value, to);
  if (count > 0) std::memcpy(to, &value, count * sizeof(float));
}

// Subtracting zero changes no float, not even -0, so only the broadcast remains.
inline Floats splat(float value) { return value - Floats{}; }
inline Words splat(uint32_t value) { return value - Words{}; }

/// Forces the compiler to compute `value` here, in a register. GCC otherwise delays the additions of a long
/// sum until its end, and spills all their terms.
template <class Vector>
Vector pin_in_register(Vector value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#endif
  return value;
}

inline Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }
inline Floats to_floats(Words small) { return to_floats(std::bit_cast<Ints>(small)); }

}  // namespace trivet::cpu
