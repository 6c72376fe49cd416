// The blocks whose nibbles pick one of 16 uneven levels. blocks.h has the conventions.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace trivet {

using Levels = std::array<int8_t, 16>;

/// Nibble i of 32. Each 16 bytes hold 16 low nibbles, and then 16 high ones.
template <size_t kBytes>
constexpr int nibble_at(const std::array<uint8_t, kBytes>& nibbles, int i) {
  return (nibbles[i / 32 * 16 + i % 16] >> (i / 16 % 2 * 4)) & 15;
}

/// weight = 2^(exponent - 128) * level. The levels are the four-bit floats, doubled.
struct BlockMXFP4 {
  static constexpr Levels kLevels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

  uint8_t exponent;
  std::array<uint8_t, 16> nibbles;

  int code(int i) const { return nibble_at(nibbles, i); }
  float scale() const {
    return std::bit_cast<float>(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1U) << 23);
  }
};

/// weight = scale(i / 16) * level, with MXFP4's levels and unsigned E4M3 scales.
struct BlockNVFP4 {
  static constexpr Levels kLevels = BlockMXFP4::kLevels;

  std::array<uint8_t, 4> scales;
  std::array<uint8_t, 32> nibbles;

  int code(int i) const { return (nibbles[i / 16 * 8 + i % 8] >> (i / 8 % 2 * 4)) & 15; }
  /// Four bits of exponent over three of mantissa. E4M3's NaN reads as 0, and its sign is ignored.
  uint32_t scale_bits(int group) const { return scales[group] == 0x7F ? 0 : scales[group] & 0x7FU; }
  /// Halved, as the levels are doubled.
  float scale(int group) const {
    const uint32_t bits = scale_bits(group);
    return bits < 8 ? static_cast<float>(bits) * 0x1p-10F : std::bit_cast<float>((bits << 20) + (119U << 23));
  }
  static float tensor_scale() { return 1; }
};

/// NVFP4's weight times `factor`, which is the same in all blocks of a row.
struct BlockScaledNVFP4 {
  BlockNVFP4 unscaled;
  float factor;

  int code(int i) const { return unscaled.code(i); }
  uint32_t scale_bits(int group) const { return unscaled.scale_bits(group); }
  float tensor_scale() const { return factor; }
};

/// weight = d * level.
struct BlockIQ4_NL {
  static constexpr Levels kLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

  uint16_t d;
  std::array<uint8_t, 16> nibbles;

  int code(int i) const { return nibble_at(nibbles, i); }
};

/// weight = d * scale(i / 32) * level, with scales from -32 to 31.
struct BlockIQ4_XS {
  static constexpr Levels kLevels = BlockIQ4_NL::kLevels;

  uint16_t d;
  uint16_t scale_pairs;
  std::array<uint8_t, 4> scale_nibbles;
  std::array<uint8_t, 128> nibbles;

  int code(int i) const { return nibble_at(nibbles, i); }
  int scale(int group) const {
    const int low = (scale_nibbles[group / 2] >> (group % 2 * 4)) & 15;
    return (low | (((scale_pairs >> (2 * group)) & 3) << 4)) - 32;
  }
};

static_assert(sizeof(BlockMXFP4) == 17 && sizeof(BlockIQ4_NL) == 18 && sizeof(BlockIQ4_XS) == 136);
static_assert(sizeof(BlockNVFP4) == 36 && sizeof(BlockScaledNVFP4) == 40);

}  // namespace trivet
