// The formats with 32 weights and one scale to a block. quant/blocks.h defines them.
#pragma once

#include "backends/cpu/formats/packed_block.h"
#include "quant/blocks.h"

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

  template <class Block>
  Words five_bits(int column) const {
    return nibbles(offsetof(Block, nibbles), column) |
           spread_nibble(this->bit_field(offsetof(Block, fifth_bits), column, 4), 4);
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

  Words codes(int column) const { return five_bits<BlockQ5_0>(column); }
};

struct Q4_1 : SmallBlock<TensorType::Q4_1> {
  using SmallBlock::SmallBlock;
  static constexpr ShortFields kShortFields{0, 4};
  static constexpr Coding kCoding{.bits = 4, .has_minimum = true};

  Words codes(int column) const { return nibbles(offsetof(BlockQ4_1, nibbles), column); }
  Floats minimum(int /*group*/) const { return -half(offsetof(BlockQ4_1, offset)); }
};

struct Q5_1 : SmallBlock<TensorType::Q5_1> {
  using SmallBlock::SmallBlock;
  static constexpr ShortFields kShortFields{0, 4};
  static constexpr Coding kCoding{.bits = 5, .has_minimum = true};

  Words codes(int column) const { return five_bits<BlockQ5_1>(column); }
  Floats minimum(int /*group*/) const { return -half(offsetof(BlockQ5_1, offset)); }
};

}  // namespace trivet::cpu
