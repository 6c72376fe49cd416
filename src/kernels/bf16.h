#pragma once

#include "kernels/thread.h"

namespace trivet::kernels {

/// Two floats as BF16 values, ties to even, for a device that has no instruction for it.
TRIVET_DEVICE uint32_t plain_pack_bf16(float low, float high) {
  const auto rounded = [](float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return (bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FC00000U : bits + 0x7FFFU + ((bits >> 16) & 1U);
  };
  return (rounded(low) >> 16) | (rounded(high) & 0xFFFF0000U);
}

/// Uses the thread context's instruction, if it has one.
template <Thread T>
TRIVET_DEVICE uint32_t pack_bf16(float low, float high) {
  if constexpr (requires { T::pack_bf16(low, high); }) {
    return T::pack_bf16(low, high);
  } else {
    return plain_pack_bf16(low, high);
  }
}

}  // namespace trivet::kernels
