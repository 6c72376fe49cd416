// The formats whose nibbles pick one of 16 levels. quant/level_blocks.h defines them.
#pragma once

#include "backends/cpu/formats/packed_block.h"
#include "backends/cpu/simd/look_up.h"
#include "quant/level_blocks.h"

namespace trivet::cpu {

/// Each kRun bytes hold that many low nibbles, and then as many high ones.
template <TensorType kFileType, class Block, int kZero, int kRun = 16>
struct LevelBlock : FileFormat<kFileType> {
  using FileFormat<kFileType>::FileFormat;

  Words codes(int column) const {
    constexpr int kNibbles = offsetof(Block, nibbles);
    return look_up_bytes(kCodes, this->bits_of_bytes(kNibbles + column / (2 * kRun) * kRun + column % kRun,
                                                     column / kRun % 2 * 4, 4));
  }

 private:
  static constexpr ByteTable kCodes = [] {
    ByteTable codes{};
    for (size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<uint8_t>(Block::kLevels[i] + kZero);
    return codes;
  }();
};

struct MXFP4 : LevelBlock<TensorType::MXFP4, BlockMXFP4, 12> {
  using LevelBlock::LevelBlock;
  static constexpr ShortFields kShortFields{0, 1, 1};
  static constexpr Coding kCoding{.bits = 5, .zero = 12};

  /// The exponent 0 gives zeros, in place of weights below 4e-38.
  Floats scale(int /*group*/) const {
    const auto exponents = std::bit_cast<Words>(load_bytes(reinterpret_cast<const int8_t*>(field(0, 1))));
    return std::bit_cast<Floats>((exponents << 24) >> 1) * 0.5F;
  }
};

template <TensorType kFileType>
struct Nvfp4 : LevelBlock<kFileType, BlockNVFP4, 12, 8> {
  using LevelBlock<kFileType, BlockNVFP4, 12, 8>::LevelBlock;
  static constexpr ShortFields kShortFields{};
  static constexpr Coding kCoding{.bits = 5, .group = 16, .zero = 12};

  /// As BlockNVFP4::scale.
  Floats scale(int group) const {
    const Words stored = this->bit_field(0, 8 * group, 8);
    const Floats unscaled = halved_e4m3(stored == 0x7FU ? Words{} : stored & 0x7FU);
    if constexpr (kFileType == TensorType::NVFP4) return unscaled;
    return unscaled * this->single(offsetof(BlockScaledNVFP4, factor));
  }

 private:
  static Floats halved_e4m3(Words bits) {
    return std::bit_cast<Ints>(bits) < 8 ? to_floats(bits) * 0x1p-10F
                                         : std::bit_cast<Floats>((bits << 20) + (119U << 23));
  }
};

struct IQ4_NL : LevelBlock<TensorType::IQ4_NL, BlockIQ4_NL, kSignedByteZero> {
  using LevelBlock::LevelBlock;
  static constexpr ShortFields kShortFields{0, 2};
  static constexpr Coding kCoding{.bits = 8, .zero = kSignedByteZero};

  Floats scale(int /*group*/) const { return half(0); }
};

struct IQ4_XS : LevelBlock<TensorType::IQ4_XS, BlockIQ4_XS, kSignedByteZero> {
  using LevelBlock::LevelBlock;
  static constexpr ShortFields kShortFields{0, offsetof(BlockIQ4_XS, scale_nibbles)};
  static constexpr Coding kCoding = IQ4_NL::kCoding;

  Floats scale(int group) const {
    const Words high = (short_word(offsetof(BlockIQ4_XS, scale_pairs)) >> (2 * group)) & 3U;
    const Words low = bit_field(offsetof(BlockIQ4_XS, scale_nibbles), 4 * group, 4);
    return half(0) * to_floats((low | (high << 4)) - 32);
  }
};

}  // namespace trivet::cpu
