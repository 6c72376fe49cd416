// The IQ1, IQ2 and IQ3 formats. quant/codebook_blocks.h defines them.
#pragma once

#include <array>

#include "backends/cpu/formats/packed_block.h"
#include "backends/cpu/simd/look_up.h"
#include "quant/codebook_blocks.h"

namespace trivet::cpu {

inline constexpr CodebookTable kCodebooks = make_codebooks();

/// `Self` has the accessors of `Block`, on vectors. It names the block's `scale` `small_scale`.
template <class Self, TensorType kFileType, class Block>
struct CodebookBlock : FileFormat<kFileType> {
  using FileFormat<kFileType>::FileFormat;
  static constexpr ShortFields kShortFields{0, 2};
  static constexpr Coding kCoding{.bits = 7, .group = 16, .zero = 64};
  static constexpr bool kIsAlwaysExpanded = true;

  std::array<Words, 2> eight_codes(int eight) const {
    const uint32_t* table = kCodebooks.words(Block::kBook);
    std::array<Words, 2> codes;
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const Words coordinates = Block::kBook.point_words == 1
                                    ? look_up_words(table, self().index(2 * eight + half))
                                    : look_up_words(table + half, 2 * self().index(eight));
      const Words raised = coordinates + kCoding.zero * kOnes;
      if constexpr (HasSigns<Block>) {
        const Words negative = spread_nibble((self().signs(eight) >> (4 * half)) & 15U);
        codes[half] = (raised ^ ((negative << 7) - negative)) + negative;
      } else {
        codes[half] = raised - kIq1Zero * kOnes - (-self().is_lowered(eight) & (kIq1Lowering * kOnes));
      }
    }
    return codes;
  }

  Floats scale(int group) const {
    return self().d() * Block::kBook.unit * to_floats(2 * self().small_scale(group) + 1);
  }
  Floats d() const { return this->half(0); }

 protected:
  Words byte(int fields, int i) const { return this->bit_field(fields, 8 * i, 8); }

  static Words with_even_parity(Words seven) {
    Words parity = seven ^ (seven << 4);
    parity ^= parity << 2;
    return seven | ((parity ^ (parity << 1)) & 0x80U);
  }

 private:
  static constexpr uint32_t kOnes = 0x01010101U;

  const Self& self() const { return static_cast<const Self&>(*this); }
};

struct IQ3_S : CodebookBlock<IQ3_S, TensorType::IQ3_S, BlockIQ3_S> {
  using CodebookBlock::CodebookBlock;

  Words index(int point) const {
    return byte(offsetof(BlockIQ3_S, indices), point) |
           (bit_field(offsetof(BlockIQ3_S, ninth_bits), point, 1) << 8);
  }
  Words signs(int eight) const { return byte(offsetof(BlockIQ3_S, sign_bits), eight); }
  Words small_scale(int group) const { return bit_field(offsetof(BlockIQ3_S, scales), group / 2 * 4, 4); }
};

struct IQ3_XXS : CodebookBlock<IQ3_XXS, TensorType::IQ3_XXS, BlockIQ3_XXS> {
  using CodebookBlock::CodebookBlock;
  static constexpr int kChunks = offsetof(BlockIQ3_XXS, chunks);

  Words index(int point) const { return byte(offsetof(BlockIQ3_XXS, indices), point); }
  Words signs(int eight) const {
    return with_even_parity(bit_field(kChunks + eight / 4 * 4, eight % 4 * 7, 7));
  }
  Words small_scale(int group) const { return word(kChunks + group / 2 * 4) >> 28; }
};

struct IQ2_S : CodebookBlock<IQ2_S, TensorType::IQ2_S, BlockIQ2_S> {
  using CodebookBlock::CodebookBlock;

  Words index(int point) const {
    return byte(offsetof(BlockIQ2_S, indices), point) |
           (bit_field(offsetof(BlockIQ2_S, high_pairs), 2 * point, 2) << 8);
  }
  Words signs(int eight) const { return byte(offsetof(BlockIQ2_S, sign_bits), eight); }
  Words small_scale(int group) const { return bit_field(offsetof(BlockIQ2_S, scales), 4 * group, 4); }
};

struct IQ2_XS : CodebookBlock<IQ2_XS, TensorType::IQ2_XS, BlockIQ2_XS> {
  using CodebookBlock::CodebookBlock;
  static constexpr int kPoints = offsetof(BlockIQ2_XS, points);

  Words index(int point) const { return bit_field(kPoints, 16 * point, 9); }
  Words signs(int eight) const { return with_even_parity(bit_field(kPoints, 16 * eight + 9, 7)); }
  Words small_scale(int group) const { return bit_field(offsetof(BlockIQ2_XS, scales), 4 * group, 4); }
};

struct IQ2_XXS : CodebookBlock<IQ2_XXS, TensorType::IQ2_XXS, BlockIQ2_XXS> {
  using CodebookBlock::CodebookBlock;
  static constexpr int kChunks = offsetof(BlockIQ2_XXS, chunks);

  Words index(int point) const { return byte(kChunks + point / 4 * 8, point % 4); }
  Words signs(int eight) const {
    return with_even_parity(bit_field(kChunks + eight / 4 * 8 + 4, eight % 4 * 7, 7));
  }
  Words small_scale(int group) const { return word(kChunks + group / 2 * 8 + 4) >> 28; }
};

struct IQ1_M : CodebookBlock<IQ1_M, TensorType::IQ1_M, BlockIQ1_M> {
  using CodebookBlock::CodebookBlock;
  static constexpr ShortFields kShortFields{};
  static constexpr int kNibbles = offsetof(BlockIQ1_M, nibbles);
  static constexpr int kScales = offsetof(BlockIQ1_M, scales);

  Words index(int point) const { return byte(0, point) | (bit_field(kNibbles, 4 * point, 3) << 8); }
  Words is_lowered(int point) const { return bit_field(kNibbles, 4 * point + 3, 1); }
  Words small_scale(int group) const { return bit_field(kScales, group / 4 * 16 + group % 4 * 3, 3); }

  Floats d() const {
    Words bits{};
    for (int i = 0; i < 4; ++i) bits |= bit_field(kScales, 16 * i + 12, 4) << (4 * i);
    using Shorts = uint16_t __attribute__((vector_size(2 * kLanes)));
    const auto f16s = __builtin_convertvector(bits, Shorts);
    return load_f16(&f16s);
  }
};

struct IQ1_S : CodebookBlock<IQ1_S, TensorType::IQ1_S, BlockIQ1_S> {
  using CodebookBlock::CodebookBlock;
  static constexpr int kChunks = offsetof(BlockIQ1_S, chunks);

  Words index(int point) const {
    return byte(offsetof(BlockIQ1_S, indices), point) |
           (bit_field(kChunks, point / 4 * 16 + point % 4 * 3, 3) << 8);
  }
  Words is_lowered(int point) const { return bit_field(kChunks, point / 4 * 16 + 15, 1); }
  Words small_scale(int group) const { return bit_field(kChunks, group / 2 * 16 + 12, 3); }
};

}  // namespace trivet::cpu
