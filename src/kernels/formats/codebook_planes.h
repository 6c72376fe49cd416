// How the IQ1, IQ2 and IQ3 formats lie in GPU memory.
#pragma once

#include "kernels/formats/bit_planes.h"
#include "quant/codebook_blocks.h"

namespace trivet::kernels {

/// A format has the planes that it needs, of:
///   indices   4 or 8 bytes a chunk    the low byte of each point's index
///   signs     4, or in IQ1 2          see below
///   d         2 for eight chunks
///   high      1                       the rest of the indices, in IQ3_S and IQ2_S
///   scales    1, or in IQ3_S 1 for 2  a nibble for each scale
///
/// The sign of weight 8g + 4h + b is bit 4h + g of byte b. Where each eight signs have an even parity, bit g
/// of a spare nibble flips the first of them: that is IQ2_XS's rest of the indices, and the others' scale.
///
/// IQ1's signs hold the rest of its indices, under IQ1_M's four lowerings, or IQ1_S's scale and lowering.
class CodebookPlanes {
 public:
  explicit constexpr CodebookPlanes(TensorType type) : type_(type) {}

  constexpr int row_bytes(int chunks) const {
    return scales_at(chunks) + (has_scales() ? chunks >> scale_shift() : 0);
  }

  void pack(const std::byte* stored, int columns, std::byte* row) const {
    const int chunks = chunks_in(columns);
    if (type_ == TensorType::IQ3_S) pack_blocks<BlockIQ3_S>(stored, chunks, row);
    if (type_ == TensorType::IQ3_XXS) pack_blocks<BlockIQ3_XXS>(stored, chunks, row);
    if (type_ == TensorType::IQ2_S) pack_blocks<BlockIQ2_S>(stored, chunks, row);
    if (type_ == TensorType::IQ2_XS) pack_blocks<BlockIQ2_XS>(stored, chunks, row);
    if (type_ == TensorType::IQ2_XXS) pack_blocks<BlockIQ2_XXS>(stored, chunks, row);
    if (type_ == TensorType::IQ1_M) pack_blocks<BlockIQ1_M>(stored, chunks, row);
    if (type_ == TensorType::IQ1_S) pack_blocks<BlockIQ1_S>(stored, chunks, row);
  }

 protected:
  constexpr bool is(TensorType type) const { return type_ == type; }
  constexpr bool is_iq3() const { return is(TensorType::IQ3_S) || is(TensorType::IQ3_XXS); }
  constexpr bool is_iq1() const { return is(TensorType::IQ1_M) || is(TensorType::IQ1_S); }
  constexpr bool has_high() const { return is(TensorType::IQ3_S) || is(TensorType::IQ2_S); }
  constexpr bool has_scales() const { return has_high() || is(TensorType::IQ2_XS) || is(TensorType::IQ1_M); }
  /// From a chunk's index to its byte of scales.
  constexpr int scale_shift() const { return is(TensorType::IQ3_S) ? 1 : 0; }

  constexpr int signs_at(int chunks) const { return (is_iq3() ? 8 : 4) * chunks; }
  constexpr int d_at(int chunks) const { return signs_at(chunks) + (is_iq1() ? 2 : 4) * chunks; }
  constexpr int high_at(int chunks) const { return d_at(chunks) + (chunks >> 2); }
  constexpr int scales_at(int chunks) const { return high_at(chunks) + (has_high() ? chunks : 0); }

 private:
  template <class Block>
  void pack_blocks(const std::byte* stored, int chunks, std::byte* row) const {
    for (int first = 0; first < chunks; first += 8, stored += sizeof(Block)) {
      Block block;
      std::memcpy(&block, stored, sizeof block);
      element<uint16_t>(row + d_at(chunks), first / 8) = d_of(block);
      for (int place = 0; place < 8; ++place) pack_chunk(block, place, row, chunks, first + place);
    }
  }

  template <class Block>
  void pack_chunk(const Block& block, int place, std::byte* row, int chunks, int index) const {
    constexpr int kPoints = 8 / Block::kBook.point_words;
    uint32_t high = 0;
    for (int i = 0; i < kPoints; ++i) {
      const int point = block.index(place * kPoints + i);
      element<uint8_t>(row, index * kPoints + i) = static_cast<uint8_t>(point);
      high |= point >> 8 << (i * (Block::kBook.index_bits - 8));
    }
    const uint32_t scale = block.scale(2 * place);
    if constexpr (HasSigns<Block>) {
      const uint32_t spare = has_high() ? 0 : has_scales() ? high : scale;
      element<uint32_t>(row + signs_at(chunks), index) = signs_of(block, place) ^ spare;
    } else {
      uint32_t lowered = 0;
      for (int i = 0; i < 4; ++i) lowered |= block.is_lowered(4 * place + i) ? 1 << i : 0;
      element<uint16_t>(row + signs_at(chunks), index) =
          high | ((has_scales() ? lowered : scale | (lowered & 8)) << 12);
    }
    if (has_high()) element<uint8_t>(row + high_at(chunks), index) = high;
    if (!has_scales()) return;
    const int group = 2 * (place >> scale_shift() << scale_shift());
    element<uint8_t>(row + scales_at(chunks), index >> scale_shift()) =
        block.scale(group) | (block.scale(group + 1 + scale_shift()) << 4);
  }

  template <class Block>
  static uint32_t signs_of(const Block& block, int place) {
    // The multiplication makes four copies seven bits apart, which brings bit i to the bottom of byte i.
    const auto spread = [](uint32_t four) { return (four * 0x00204081U) & 0x01010101U; };
    uint32_t signs = 0;
    for (int g = 0; g < 4; ++g) {
      const uint32_t eight = block.signs(4 * place + g);
      signs |= (spread(eight & 15) | (spread(eight >> 4) << 4)) << g;
    }
    return signs;
  }

  TensorType type_;
};

}  // namespace trivet::kernels
