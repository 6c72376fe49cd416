// The formats with 32 weights and one scale to a block. format/blocks.h defines them.
#pragma once

#include "backends/cpu/formats/packed_block.h"
#include "format/blocks.h"

namespace trivet::cpu {

template <TensorType kFileType>
struct SmallBlock : FileFormat<kFileType> {
  using FileFormat<kFileType>::FileFormat;
  static constexpr ShortFields kShortFields{0, 2};

  Floats scale(int /*group*/) const { return this->half(0); }

 protected:
  Words nibbles(int offset, int column) const {
    return this->bits_of_bytes(offset + column % 16, column / 16 * 4, 4);
  }
};

struct Q8_0 : SmallBlock<TensorType::Q8_0> {
  using SmallBlock::SmallBlock;
  static constexpr Coding kCoding{.bits = 8, .zero = kSignedByteZero};
  static constexpr int kCodes = offsetof(BlockQ8_0, codes);

  Words codes(int column) const { return word(kCodes + column) ^ (kSignedByteZero * 0x01010101U); }
};

struct Q4_0 : SmallBlock<TensorType::Q4_0> {
  using SmallBlock::SmallBlock;
  static constexpr Coding kCoding{.bits = 4, .zero = 8};

  Words codes(int column) const { return nibbles(offsetof(BlockQ4_0, nibbles), column); }
};

struct Q5_0 : SmallBlock<TensorType::Q5_0> {
  using SmallBlock::SmallBlock;
  static constexpr Coding kCoding{.bits = 5, .zero = 16};

  Words codes(int column) const {
    const Words fifth_bits = bits_of_byte(offsetof(BlockQ5_0, fifth_bits), column / 8, column % 8, 4);
    // The product lays four copies seven bits apart, which brings bit i to bit 4 of byte i.
    return nibbles(offsetof(BlockQ5_0, nibbles), column) | ((fifth_bits * 0x02040810U) & 0x10101010U);
  }
};

}  // namespace trivet::cpu
