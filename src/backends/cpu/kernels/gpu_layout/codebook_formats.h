// Decodes a whole step of an IQ1, IQ2 or IQ3 format. kernels/formats/codebook_planes.h describes the planes.
#pragma once

#include "backends/cpu/formats/codebook_blocks.h"
#include "backends/cpu/kernels/gpu_layout/formats.h"

namespace trivet::cpu::gpu_layout {

template <TensorType kType, class Block>
class FromCodebook : public Decoder<kType> {
 public:
  static auto decode(const RowStep& at) {
    const Fields fields = fields_of(at);
    const Floats unit = at.block_f16(d_at(at)) * kBook.unit;
    const auto scale = [&](int i) { return unit * to_floats(2 * ((fields.scales >> (4 * i)) & 15U) + 1); };
    Codes codes = points_of(at, fields.high);
#pragma GCC unroll 8
    for (int w = 0; w < 8; ++w) {
      if constexpr (HasSigns<Block>) {
        const Words negative = move_fields(fields.signs, 1, w % 2 * 4 + w / 2, 0);
        codes[w] = ((codes[w] + in_each_byte(kZero)) ^ ((negative << 7) - negative)) + negative;
      } else {
        codes[w] += (((fields.signs >> (w / 2)) & 1U) - 1) & in_each_byte(kIq1Lowering);
      }
    }
    return with_zero<(HasSigns<Block> ? 7 : 5)>(kZero, codes, scale(0), scale(1));
  }

 private:
  static constexpr Codebook kBook = Block::kBook;
  static constexpr int kZero = HasSigns<Block> ? 64 : kIq1Zero + kIq1Lowering;
  static constexpr int kIndexWords = 2 / kBook.point_words;
  static constexpr bool kHasHigh = kType == TensorType::IQ3_S || kType == TensorType::IQ2_S;

  struct Fields {
    Words signs;   ///< or IQ1's four lowerings
    Words high;    ///< the indices' bits above the eighth
    Words scales;  ///< a nibble for each half
  };

  static ptrdiff_t signs_at(const RowStep& at) { return at.chunks * 4 * kIndexWords; }
  static ptrdiff_t d_at(const RowStep& at) { return signs_at(at) + (HasSigns<Block> ? 4 : 2) * at.chunks; }

  static Fields fields_of(const RowStep& at) {
    const auto twice = [](Words nibble) { return nibble | (nibble << 4); };
    const ptrdiff_t high_at = d_at(at) + at.chunks / 4;
    const ptrdiff_t scales_at = high_at + (kHasHigh ? at.chunks : 0);
    if constexpr (HasSigns<Block>) {
      const Words signs = at.words<1>(signs_at(at))[0];
      if (kType == TensorType::IQ2_S) return {signs, at.bytes(high_at), at.bytes(scales_at)};
      if (kType == TensorType::IQ3_S)
        return {signs, at.bytes(high_at), twice((at.shared_word(scales_at) >> (at.places() * 4)) & 15U)};
      Words parity = signs ^ (signs >> 16);
      parity ^= parity >> 8;
      const Words spare = (parity ^ (parity >> 4)) & 15U;
      if (kType == TensorType::IQ2_XS) return {signs ^ spare, spare, at.bytes(scales_at)};
      return {signs ^ spare, Words{}, twice(spare)};
    } else {
      const Words high = at.shorts(signs_at(at));
      if (kType == TensorType::IQ1_M) return {high >> 12, high, at.bytes(scales_at)};
      return {-(high >> 15), high, twice((high >> 12) & 7U)};
    }
  }

  static Codes points_of(const RowStep& at, Words high) {
    constexpr int kHighBits = kBook.index_bits - 8;
    const auto low = at.words<kIndexWords>(0);
    Codes codes;
#pragma GCC unroll 8
    for (int w = 0; w < 8; ++w) {
      const int point = w / kBook.point_words;
      const Words index = ((low[point / 4] >> (point % 4 * 8)) & 0xFFU) |
                          (((high >> (point * kHighBits)) & ((1U << kHighBits) - 1)) << 8);
      codes[w] = look_up_words(kCodebooks.words(kBook) + w % kBook.point_words, index * kBook.point_words);
    }
    return codes;
  }
};

}  // namespace trivet::cpu::gpu_layout
