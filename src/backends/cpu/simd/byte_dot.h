// Exact dot products of weight codes and 8-bit activations, one in each lane.
#pragma once

#include "backends/cpu/simd/primitives.h"

namespace trivet::cpu {

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

/// What must be added to signed 8-bit codes, since the instruction takes unsigned ones.
inline constexpr int kSignedByteZero = 128;

template <int kBits>
class ByteDot {
 public:
  void add(int /*step*/, Words codes, Words x) {
    total_ = pin_in_register(add_byte_products(total_, codes, x));
  }
  Ints total() const { return total_; }

 private:
  Ints total_{};
};

#else

inline constexpr int kSignedByteZero = 0;

/// Sums in 16 bits for as many steps as cannot overflow. Codes of 8 bits are signed, and others unsigned.
template <int kBits>
class ByteDot {
 public:
  /// Takes four more columns. `step` counts up from 0.
  void add(int step, Words codes, Words x) {
    if (step > 0 && step % kSafeSteps == 0) {
      total_ = pin_in_register(total());
      recent_ = Pairs{};
    }
    recent_ =
        pin_in_register(recent_ + (kBits == 8 ? multiply_signed_bytes(codes, x) : multiply_bytes(codes, x)));
  }

  Ints total() const { return total_ + add_pairs(recent_); }

 private:
  static constexpr int kLargestCode = kBits == 8 ? 128 : (1 << kBits) - 1;
  static constexpr int kSafeSteps = INT16_MAX / (2 * kLargestCode * INT8_MAX);

  Ints total_{};
  Pairs recent_{};
};

#endif

}  // namespace trivet::cpu
