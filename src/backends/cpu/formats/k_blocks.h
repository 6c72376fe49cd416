// The formats with 256 weights to a block, and a scale for each group. quant/blocks.h defines them.
#pragma once

#include "backends/cpu/formats/packed_block.h"
#include "quant/blocks.h"

namespace trivet::cpu {

struct Q2_K : FileFormat<TensorType::Q2_K> {
  using FileFormat::FileFormat;
  static constexpr ShortFields kShortFields{offsetof(BlockQ2_K, d), sizeof(BlockQ2_K)};
  static constexpr Coding kCoding{.bits = 2, .group = 16, .has_minimum = true};
  static constexpr int kPairs = offsetof(BlockQ2_K, pairs);

  Words codes(int column) const {
    return bits_of_bytes(kPairs + column / 128 * 32 + column % 32, column / 32 % 4 * 2, 2);
  }

  Floats scale(int group) const {
    return half(offsetof(BlockQ2_K, d)) * to_floats(bit_field(0, 8 * group, 4));
  }
  Floats minimum(int group) const {
    return half(offsetof(BlockQ2_K, d_minimum)) * to_floats(bit_field(0, 8 * group + 4, 4));
  }
};

struct Q3_K : FileFormat<TensorType::Q3_K> {
  using FileFormat::FileFormat;
  static constexpr ShortFields kShortFields{offsetof(BlockQ3_K, d), sizeof(BlockQ3_K)};
  static constexpr Coding kCoding{.bits = 3, .group = 16, .zero = 4};
  static constexpr int kPairs = offsetof(BlockQ3_K, pairs);
  static constexpr int kScaleNibbles = offsetof(BlockQ3_K, scale_nibbles);

  Words codes(int column) const {
    return bits_of_bytes(kPairs + column / 128 * 32 + column % 32, column / 32 % 4 * 2, 2) |
           bits_of_bytes(column % 32, column / 32, 1, 2);
  }

  /// Four groups decode together, one in each byte.
  Floats scale(int group) const {
    const Words four = bits_of_bytes(kScaleNibbles + group / 4 % 2 * 4, group / 8 * 4, 4) |
                       bits_of_bytes(offsetof(BlockQ3_K, scale_pairs), group / 4 * 2, 2, 4);
    return half(offsetof(BlockQ3_K, d)) * to_floats(((four >> (group % 4 * 8)) & 0xFFU) - 32);
  }
};

/// What Q4_K and Q5_K share.
template <TensorType kFileType, class Block>
struct SixBitGroups : FileFormat<kFileType> {
  using FileFormat<kFileType>::FileFormat;
  static constexpr ShortFields kShortFields{0, offsetof(Block, groups)};

  Floats scale(int group) const { return this->half(offsetof(Block, d)) * six_bits(group, 0); }
  Floats minimum(int group) const { return this->half(offsetof(Block, d_minimum)) * six_bits(group, 4); }

 protected:
  Words nibbles(int column) const {
    constexpr int kNibbles = offsetof(Block, nibbles);
    return this->bits_of_bytes(kNibbles + column / 64 * 32 + column % 32, column / 32 % 2 * 4, 4);
  }

 private:
  /// `shift` is 0 for the scales and 4 for the minimums. Four groups decode together, one in each byte.
  Floats six_bits(int group, int shift) const {
    constexpr int kGroups = offsetof(Block, groups);
    const Words four = group < 4 ? this->bits_of_bytes(kGroups + shift, 0, 6)
                                 : this->bits_of_bytes(kGroups + 8, shift, 4) |
                                       this->bits_of_bytes(kGroups + shift, 6, 2, 4);
    return to_floats((four >> (group % 4 * 8)) & 0xFFU);
  }
};

struct Q4_K : SixBitGroups<TensorType::Q4_K, BlockQ4_K> {
  using SixBitGroups::SixBitGroups;
  static constexpr Coding kCoding{.bits = 4, .has_minimum = true};

  Words codes(int column) const { return nibbles(column); }
};

struct Q5_K : SixBitGroups<TensorType::Q5_K, BlockQ5_K> {
  using SixBitGroups::SixBitGroups;
  static constexpr Coding kCoding{.bits = 5, .has_minimum = true};
  static constexpr int kFifthBits = offsetof(BlockQ5_K, fifth_bits);

  Words codes(int column) const {
    return nibbles(column) | bits_of_bytes(kFifthBits + column % 32, column / 32, 1, 4);
  }
};

struct Q6_K : FileFormat<TensorType::Q6_K> {
  using FileFormat::FileFormat;
  static constexpr ShortFields kShortFields{offsetof(BlockQ6_K, d), sizeof(BlockQ6_K)};
  static constexpr Coding kCoding{.bits = 6, .group = 16, .zero = 32};
  static constexpr int kHighPairs = offsetof(BlockQ6_K, high_pairs);

  Words codes(int column) const {
    return bits_of_bytes(column / 128 * 64 + column % 64, column / 64 % 2 * 4, 4) |
           bits_of_bytes(kHighPairs + column / 128 * 32 + column % 32, column / 32 % 4 * 2, 2, 4);
  }

  Floats scale(int group) const {
    return half(offsetof(BlockQ6_K, d)) * to_floats(signed_byte(offsetof(BlockQ6_K, scales), group));
  }
};

}  // namespace trivet::cpu
