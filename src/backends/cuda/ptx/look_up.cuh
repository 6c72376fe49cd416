// Lookups in a table of 16 bytes that lies in registers.
#pragma once

#include "kernels/thread.h"

namespace trivet::cuda {

/// Four of eight bytes, picked by the low nibbles of `selectors`. A nibble from 8 up gives its byte's top bit
/// eight times, which __byte_perm would mask out.
TRIVET_DEVICE uint32_t permute_bytes(uint64_t bytes, uint32_t selectors) {
  uint32_t picked;
  asm("prmt.b32 %0, %1, %2, %3;"
      : "=r"(picked)
      : "r"(static_cast<uint32_t>(bytes)), "r"(static_cast<uint32_t>(bytes >> 32)), "r"(selectors));
  return picked;
}

/// The entries that eight nibbles pick from the table whose first eight bytes are kLow and last eight kHigh.
template <uint64_t kLow, uint64_t kHigh>
TRIVET_DEVICE kernels::Words2 look_up_bytes(uint32_t nibbles) {
  if constexpr ((kLow & 0x8080808080808080U) == 0 && (kHigh & 0x0101010101010101U) == 0) {
    // A half whose entries lack the top bit gives zero for the other half's nibbles.
    const auto four = [](uint32_t low, uint32_t high) {
      return permute_bytes(kLow, low) + 2 * permute_bytes(kHigh >> 1, high);
    };
    const uint32_t flipped = nibbles ^ 0x88888888U;
    return {{four(nibbles, flipped), four(nibbles >> 16, flipped >> 16)}};
  } else {
    const auto four = [](uint32_t places, uint32_t halves) {
      return permute_bytes(permute_bytes(kLow, places) | uint64_t{permute_bytes(kHigh, places)} << 32,
                           halves);
    };
    const uint32_t places = nibbles & 0x77777777U;
    const uint32_t halves = 0x32103210U | ((nibbles >> 1) & 0x44444444U);
    return {{four(places, halves), four(places >> 16, halves >> 16)}};
  }
}

}  // namespace trivet::cuda
