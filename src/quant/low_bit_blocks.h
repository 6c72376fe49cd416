// The blocks of models that are trained with binary or ternary weights. blocks.h has the conventions.
#pragma once

#include <array>
#include <cstdint>

namespace trivet {

/// weight = d * code, with codes of -1 and 1.
struct BlockQ1_0 {
  uint16_t d;
  std::array<uint8_t, 16> bits;

  int code(int i) const { return 2 * ((bits[i / 8] >> (i % 8)) & 1) - 1; }
};

/// weight = d * code, with codes from -1 to 2.
struct BlockQ2_0 {
  uint16_t d;
  std::array<uint8_t, 16> bits;

  int code(int i) const { return ((bits[i / 4] >> (i % 4 * 2)) & 3) - 1; }
};

static_assert(sizeof(BlockQ1_0) == 18 && sizeof(BlockQ2_0) == 18);

/// Reorders a word of kBits-bit codes so that code i lies in byte i % 4, as its field i / 4. A shift and a
/// mask then give four neighbouring codes as bytes.
template <int kBits>
class CodesByByte {
 public:
  static constexpr uint32_t from_file(uint32_t word) {
    if constexpr (kBits == 2) return swap<2, 4>(swap<1, 3>(word));
    return swap<0, 1>(swap<1, 2>(swap<1, 4>(swap<0, 3>(word))));
  }

  static constexpr uint32_t to_file(uint32_t word) {
    if constexpr (kBits == 2) return from_file(word);
    return swap<0, 3>(swap<1, 4>(swap<1, 2>(swap<0, 1>(word))));
  }

 private:
  /// Moves each bit to the position whose binary digits kLow and kHigh are exchanged.
  template <int kLow, int kHigh>
  static constexpr uint32_t swap(uint32_t word) {
    constexpr std::array kWithDigit{0xAAAAAAAAU, 0xCCCCCCCCU, 0xF0F0F0F0U, 0xFF00FF00U, 0xFFFF0000U};
    constexpr uint32_t kRising = kWithDigit[kLow] & ~kWithDigit[kHigh];
    constexpr int kDistance = (1 << kHigh) - (1 << kLow);
    const uint32_t differing = (word ^ (word >> kDistance)) & kRising;
    return word ^ differing ^ (differing << kDistance);
  }
};

}  // namespace trivet
