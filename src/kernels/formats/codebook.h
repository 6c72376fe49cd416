// The IQ1, IQ2 and IQ3 formats. Their codebooks are read through the cache.
#pragma once

#include "kernels/formats/codebook_planes.h"

namespace trivet::kernels {

class CodebookFamily : public CodebookPlanes {
 public:
  static constexpr int kRegisters = 6;
  static constexpr bool kIsRare = true;
  using Decoded = Codes<true, false>;

  struct Chunk {
    Words2 indices;
    uint32_t signs;
    uint32_t d;
    uint32_t high;
    uint32_t scales;
  };

  static constexpr bool serves(TensorType type) { return book_of(type).index_bits != 0; }

  explicit constexpr CodebookFamily(TensorType type) : CodebookPlanes(type), book_(book_of(type)) {}

  template <Thread T>
  TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) const {
    Chunk chunk{};
    if (is_iq3()) {
      chunk.indices = element<Words2>(row, index);
    } else {
      chunk.indices[0] = element<uint32_t>(row, index);
    }
    const std::byte* signs = row + signs_at(chunks);
    chunk.signs = is_iq1() ? element<uint16_t>(signs, index) : element<uint32_t>(signs, index);
    chunk.d = element<uint16_t>(row, d_at(chunks) / 2 + (index >> 3));
    if (has_high()) chunk.high = element<uint8_t>(row, high_at(chunks) + index);
    if (has_scales()) chunk.scales = element<uint8_t>(row, scales_at(chunks) + (index >> scale_shift()));
    return chunk;
  }

  template <Thread T>
  TRIVET_DEVICE Decoded decode(const Chunk& stored, int index) const {
    const Chunk chunk = unfold(stored, index);
    const Words points = look_up<T>(chunk);
    const float unit = from_f16<T>(chunk.d) * book_.unit;
    const auto scale = [&](int i) {
      return unit * static_cast<float>(2 * ((chunk.scales >> (4 * i)) & 15) + 1);
    };
    return {is_iq1() ? lower(points, chunk.signs) : negate(points, chunk.signs), {scale(0), scale(1)}};
  }

 private:
  using Words = std::array<uint32_t, 8>;

  static constexpr Codebook book_of(TensorType type) {
    // Device code may use a host constant only at compile time, so the array is a local constexpr.
    constexpr std::array kBooks{kIq3SBook, kIq3XxsBook, kIq2SBook, kIq2XsBook, kIq2XxsBook, kIq1Book};
    if (type == TensorType::IQ3_S) return kBooks[0];
    if (type == TensorType::IQ3_XXS) return kBooks[1];
    if (type == TensorType::IQ2_S) return kBooks[2];
    if (type == TensorType::IQ2_XS) return kBooks[3];
    if (type == TensorType::IQ2_XXS) return kBooks[4];
    return type == TensorType::IQ1_M || type == TensorType::IQ1_S ? kBooks[5] : Codebook{};
  }

  /// Brings every format's bits into one form: `high`, two `scales`, and either `signs` or IQ1's four
  /// lowering flags.
  TRIVET_DEVICE Chunk unfold(Chunk chunk, int index) const {
    if (has_high()) {
      if (is_iq3()) chunk.scales = ((chunk.scales >> ((index & 1) * 4)) & 15) * 0x11;
    } else if (is_iq1()) {
      chunk.high = chunk.signs;
      chunk.signs = has_scales() ? chunk.high >> 12 : (chunk.high >> 15) * 15;
      if (!has_scales()) chunk.scales = ((chunk.high >> 12) & 7) * 0x11;
    } else {
      uint32_t parity = chunk.signs ^ (chunk.signs >> 16);
      parity ^= parity >> 8;
      const uint32_t spare = (parity ^ (parity >> 4)) & 15;
      chunk.signs ^= spare;
      chunk.high = has_scales() ? spare : 0;
      if (!has_scales()) chunk.scales = spare * 0x11;
    }
    return chunk;
  }

  template <Thread T>
  static TRIVET_DEVICE const uint32_t* table() {
    static constexpr CodebookTable kTable = make_codebooks();
    return kTable.words({});
  }

  template <Thread T>
  TRIVET_DEVICE Words look_up(const Chunk& chunk) const {
    const uint32_t* points = table<T>() + book_.first_word;
    const auto index_of = [&](int point, int high_bits) {
      const uint32_t low = (chunk.indices[point / 4] >> (point % 4 * 8)) & 0xFF;
      return low | ((chunk.high << 8 >> (point * high_bits)) & (((1U << high_bits) - 1) << 8));
    };
    Words words;
    if (is_iq3()) {
#pragma unroll
      for (int i = 0; i < 8; ++i) words[i] = points[index_of(i, 1)];
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Words2 point = reinterpret_cast<const Words2*>(points)[index_of(i, book_.index_bits - 8)];
        words[2 * i] = point[0];
        words[2 * i + 1] = point[1];
      }
    }
    return words;
  }

  /// No coordinate is zero, so the 1 that completes a negation never carries.
  static TRIVET_DEVICE Words negate(Words words, uint32_t signs) {
#pragma unroll
    for (int w = 0; w < 8; ++w) {
      const uint32_t negative = bytes_with_bit(signs, w % 2 * 4 + w / 2);
      words[w] = (words[w] ^ (negative * 0xFF)) + negative;
    }
    return words;
  }

  static TRIVET_DEVICE Words lower(Words words, uint32_t lowerings) {
#pragma unroll
    for (int w = 0; w < 8; ++w) {
      const uint32_t zero = kIq1Zero + ((lowerings >> (w / 2)) & 1) * kIq1Lowering;
      words[w] = (words[w] + (0x80 - zero) * 0x01010101U) ^ 0x80808080U;
    }
    return words;
  }

  Codebook book_;
};

}  // namespace trivet::kernels
