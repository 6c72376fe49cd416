// Q1_0 and Q2_0. quant/low_bit_blocks.h defines them.
#pragma once

#include "backends/cpu/formats/packed_block.h"
#include "quant/low_bit_blocks.h"

namespace trivet::cpu {

template <TensorType kFileType, int kBits>
struct LowBitBlock : FileFormat<kFileType> {
  using FileFormat<kFileType>::FileFormat;
  using WordOrder = CodesByByte<kBits>;
  static constexpr ShortFields kShortFields{0, 2};
  /// Q1_0's bits are doubled, which lets both formats share their kernels for prompts.
  static constexpr Coding kCoding{.bits = 2, .zero = 1};

  Words codes(int column) const {
    constexpr int kWordColumns = 32 / kBits;
    return this->bits_of_bytes(kShortFields.end + column / kWordColumns * 4,
                               column % kWordColumns / 4 * kBits, kBits, 2 - kBits);
  }

  Floats scale(int /*group*/) const { return this->half(0); }
};

using Q1_0 = LowBitBlock<TensorType::Q1_0, 1>;
using Q2_0 = LowBitBlock<TensorType::Q2_0, 2>;

}  // namespace trivet::cpu
