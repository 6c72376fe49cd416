// Quantized blocks as GGUF stores them. A file aligns them to two bytes. Scales named `d` are F16.
#pragma once

#include <array>
#include <cstdint>

namespace trivet {

/// weight = d * code.
struct BlockQ8_0 {
  uint16_t d;
  std::array<int8_t, 32> codes;

  int code(int i) const { return codes[i]; }
};

/// weight = d * code, with codes from -8 to 7.
struct BlockQ4_0 {
  uint16_t d;
  std::array<uint8_t, 16> nibbles;

  int code(int i) const { return ((nibbles[i % 16] >> (i / 16 * 4)) & 15) - 8; }
};

/// weight = d * code, with codes from -16 to 15.
struct BlockQ5_0 {
  uint16_t d;
  std::array<uint8_t, 4> fifth_bits;
  std::array<uint8_t, 16> nibbles;

  int code(int i) const {
    const int low = (nibbles[i % 16] >> (i / 16 * 4)) & 15;
    return (low | (((fifth_bits[i / 8] >> (i % 8)) & 1) << 4)) - 16;
  }
};

/// weight = d * code + offset, with codes from 0 to 15. The offset is F16.
struct BlockQ4_1 {
  uint16_t d;
  uint16_t offset;
  std::array<uint8_t, 16> nibbles;

  int code(int i) const { return (nibbles[i % 16] >> (i / 16 * 4)) & 15; }
};

/// As Q4_1, with codes from 0 to 31.
struct BlockQ5_1 {
  uint16_t d;
  uint16_t offset;
  std::array<uint8_t, 4> fifth_bits;
  std::array<uint8_t, 16> nibbles;

  int code(int i) const {
    return ((nibbles[i % 16] >> (i / 16 * 4)) & 15) | (((fifth_bits[i / 8] >> (i % 8)) & 1) << 4);
  }
};

/// weight = d * scale * code - d_minimum * minimum, with codes from 0 to 3. Each 16 weights have a byte, with
/// their scale in its low nibble and their minimum in the high one.
struct BlockQ2_K {
  std::array<uint8_t, 16> groups;
  std::array<uint8_t, 64> pairs;
  uint16_t d;
  uint16_t d_minimum;

  int code(int i) const { return (pairs[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2)) & 3; }
};

/// weight = d * (scale(i / 16) - 32) * (code - 4), with six-bit scales and codes from 0 to 7.
struct BlockQ3_K {
  std::array<uint8_t, 32> third_bits;
  std::array<uint8_t, 64> pairs;
  std::array<uint8_t, 8> scale_nibbles;
  std::array<uint8_t, 4> scale_pairs;
  uint16_t d;

  int code(int i) const {
    const int low = (pairs[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2)) & 3;
    return low | (((third_bits[i % 32] >> (i / 32)) & 1) << 2);
  }
  int scale(int group) const {
    const int low = (scale_nibbles[group % 8] >> (group / 8 * 4)) & 15;
    return low | (((scale_pairs[group % 4] >> (group / 4 * 2)) & 3) << 4);
  }
};

/// Six-bit scales and minimums for the eight groups of 32 weights in a Q4_K or Q5_K block.
struct GroupScales {
  std::array<uint8_t, 12> bytes;

  int scale(int group) const {
    return group < 4 ? bytes[group] & 63 : (bytes[group + 4] & 15) | ((bytes[group - 4] >> 6) << 4);
  }
  int minimum(int group) const {
    return group < 4 ? bytes[group + 4] & 63 : (bytes[group + 4] >> 4) | ((bytes[group] >> 6) << 4);
  }
};

/// weight = d * scale * code - d_minimum * minimum, with codes from 0 to 15.
struct BlockQ4_K {
  uint16_t d;
  uint16_t d_minimum;
  GroupScales groups;
  std::array<uint8_t, 128> nibbles;

  int code(int i) const { return (nibbles[i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4)) & 15; }
};

/// As Q4_K, with codes from 0 to 31.
struct BlockQ5_K {
  uint16_t d;
  uint16_t d_minimum;
  GroupScales groups;
  std::array<uint8_t, 32> fifth_bits;
  std::array<uint8_t, 128> nibbles;

  int code(int i) const {
    const int low = (nibbles[i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4)) & 15;
    return low | (((fifth_bits[i % 32] >> (i / 32)) & 1) << 4);
  }
};

/// weight = d * scales[i / 16] * code, with codes from -32 to 31.
struct BlockQ6_K {
  std::array<uint8_t, 128> nibbles;
  std::array<uint8_t, 64> high_pairs;
  std::array<int8_t, 16> scales;
  uint16_t d;

  int code(int i) const {
    const int low = (nibbles[i / 128 * 64 + i % 64] >> (i / 64 % 2 * 4)) & 15;
    const int high = (high_pairs[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2)) & 3;
    return (low | (high << 4)) - 32;
  }
};

static_assert(sizeof(BlockQ8_0) == 34 && sizeof(BlockQ4_0) == 18 && sizeof(BlockQ5_0) == 22);
static_assert(sizeof(BlockQ4_1) == 20 && sizeof(BlockQ5_1) == 24);
static_assert(sizeof(BlockQ2_K) == 84 && sizeof(BlockQ3_K) == 110);
static_assert(sizeof(BlockQ4_K) == 144 && sizeof(BlockQ5_K) == 176 && sizeof(BlockQ6_K) == 210);

}  // namespace trivet
