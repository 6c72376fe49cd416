// Q1_0, Q2_0, Q2_K, Q3_K, Q4_1, Q5_1 and NVFP4: unsigned codes of one to five bits, with a scale and an
// offset.
#pragma once

#include "kernels/formats/bit_planes.h"
#include "kernels/formats/nvfp4.h"
#include "quant/low_bit_blocks.h"

namespace trivet::kernels {

/// A format has the planes that it needs, of:
///   middle    8 bytes a chunk    bits 1 and 2 of the codes; a format without bit 0 decodes to doubled codes
///   top       8                  bits 3 and 4
///   bottom    4                  bit 0
///   head      4 for 1, 4 or 8    d, under Q2_K's d_minimum, the top of Q3_K's scales, or an offset;
///                                for Q1_0 and Q2_0, the d of two blocks
///   groups    1 or 2             the rest of Q3_K's two scales, or Q2_K's scales and minimums
/// NVFP4 keeps other things in the same planes, so that the same loads read it.
class AffineFamily {
 public:
  static constexpr int kRegisters = 7;
  static constexpr bool kIsRare = true;
  using Decoded = Codes<true, true>;
  using Bits = Pack<uint32_t, 1>;

  struct Chunk {
    Words2 middle;
    Words2 top;
    Bits bottom;
    uint32_t head;
    uint32_t groups;
  };

  static constexpr bool serves(TensorType type) {
    return type == TensorType::Q2_K || type == TensorType::Q3_K || type == TensorType::Q4_1 ||
           type == TensorType::Q5_1 || is_low_bit(type) || file_type_of(type) == TensorType::NVFP4;
  }

  explicit constexpr AffineFamily(TensorType type)
      : type_(type),
        bits_(type == TensorType::Q1_0                               ? 1
              : type == TensorType::Q2_0 || type == TensorType::Q2_K ? 2
              : type == TensorType::Q3_K                             ? 3
              : type == TensorType::Q5_1                             ? 5
                                                                     : 4) {}

  constexpr int row_bytes(int chunks) const {
    return groups_at(chunks) + (has_two_groups() ? 2 : bits_ == 3 ? 1 : 0) * chunks;
  }

  void pack(const std::byte* stored, int columns, std::byte* row) const {
    if (type_ == TensorType::NVFP4) return Nvfp4Planes::pack<BlockNVFP4>(stored, chunks_in(columns), row);
    if (is_nvfp4()) return Nvfp4Planes::pack<BlockScaledNVFP4>(stored, chunks_in(columns), row);
    if (type_ == TensorType::Q1_0) return pack_low_bits<BlockQ1_0, 1>(stored, chunks_in(columns), row);
    if (type_ == TensorType::Q2_0) return pack_low_bits<BlockQ2_0, 2>(stored, chunks_in(columns), row);
    if (bits_ == 2) return pack_blocks<BlockQ2_K, 2, 8>(stored, chunks_in(columns), row);
    if (bits_ == 3) return pack_blocks<BlockQ3_K, 3, 8>(stored, chunks_in(columns), row);
    if (bits_ == 4) return pack_blocks<BlockQ4_1, 4, 1>(stored, chunks_in(columns), row);
    pack_blocks<BlockQ5_1, 5, 1>(stored, chunks_in(columns), row);
  }

  template <Thread T>
  TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) const {
    Chunk chunk{};
    if (bits_ > 1) chunk.middle = element<Words2>(row, index);
    if (has_top()) chunk.top = element<Words2>(row, chunks + index);
    if (has_bottom()) chunk.bottom = element<Bits>(row, bottom_at(chunks) / 4 + index);
    chunk.head = element<uint32_t>(row, head_at(chunks) / 4 + (index >> head_shift()));
    if (has_two_groups()) chunk.groups = element<uint16_t>(row, groups_at(chunks) / 2 + index);
    if (bits_ == 3) chunk.groups = element<uint8_t>(row, groups_at(chunks) + index);
    return chunk;
  }

  template <Thread T>
  TRIVET_DEVICE Decoded decode(const Chunk& chunk, int index) const {
    if (is_nvfp4()) {
      return Nvfp4Planes::decode<T>({{chunk.middle[0], chunk.middle[1], chunk.top[0], chunk.top[1]}},
                                    std::bit_cast<float>(chunk.head), chunk.groups);
    }
    Decoded weights = scales_of<T>(chunk, index);
    weights.words = add_leftovers<1>({}, chunk.middle);
    if (has_top()) weights.words = add_leftovers<3>(weights.words, chunk.top);
    if (has_bottom()) weights.words = add_leftovers<0>(weights.words, chunk.bottom);
    return weights;
  }

 private:
  static constexpr bool is_low_bit(TensorType type) {
    return type == TensorType::Q1_0 || type == TensorType::Q2_0;
  }
  constexpr bool is_nvfp4() const { return file_type_of(type_) == TensorType::NVFP4; }
  constexpr bool has_two_groups() const { return type_ == TensorType::Q2_K || is_nvfp4(); }
  constexpr bool has_top() const { return bits_ > 3; }
  constexpr bool has_bottom() const { return (bits_ & 1) != 0; }
  /// From a chunk's index to its head's. NVFP4 has one head for the row.
  constexpr int head_shift() const {
    return is_nvfp4() ? 31 : has_top() ? 0 : (is_low_bit(type_) ? 4 : 5) - bits_;
  }

  constexpr int bottom_at(int chunks) const { return 4 * (bits_ & 6) * chunks; }
  constexpr int head_at(int chunks) const { return 4 * bits_ * chunks; }
  constexpr int groups_at(int chunks) const {
    return head_at(chunks) + 4 * (((chunks - 1) >> head_shift()) + 1);
  }

  template <class Block, int kBits>
  void pack_low_bits(const std::byte* stored, int chunks, std::byte* row) const {
    const int blocks = chunks * kBits / 4;
    // An odd number of blocks leaves half of the last head unused.
    if (blocks % 2 != 0) element<uint16_t>(row + head_at(chunks), blocks) = 0;
    for (int index = 0; index < blocks; ++index, stored += sizeof(Block)) {
      Block block;
      std::memcpy(&block, stored, sizeof block);
      const auto words = std::bit_cast<std::array<uint32_t, 4>>(block.bits);
      for (int w = 0; w < 4; ++w)
        element<uint32_t>(row, 4 * index + w) = CodesByByte<kBits>::from_file(words[w]);
      element<uint16_t>(row + head_at(chunks), index) = block.d;
    }
  }

  template <class Block, int kBits, int kChunksPerBlock>
  void pack_blocks(const std::byte* stored, int chunks, std::byte* row) const {
    for_each_chunk<Block, kChunksPerBlock>(
        stored, chunks, [&](const Block& block, int place, int index, const ChunkBytes& codes) {
          element<Words2>(row, index) = pack_leftovers<2, kBits % 2>(codes);
          if (has_top()) element<Words2>(row, chunks + index) = pack_leftovers<2, kBits % 2 + 2>(codes);
          if (has_bottom()) element<Bits>(row + bottom_at(chunks), index) = pack_leftovers<1, 0>(codes);
          pack_scales(block, place, index, element<uint32_t>(row + head_at(chunks), index >> head_shift()),
                      row + groups_at(chunks));
        });
  }

  template <class Block>
  static void pack_scales(const Block& block, int /*place*/, int /*index*/, uint32_t& head,
                          std::byte* /*groups*/) {
    head = block.d | (uint32_t{block.offset} << 16);
  }

  static void pack_scales(const BlockQ2_K& block, int place, int index, uint32_t& head, std::byte* groups) {
    head = block.d | (uint32_t{block.d_minimum} << 16);
    element<uint16_t>(groups, index) = block.groups[2 * place] | (block.groups[2 * place + 1] << 8);
  }

  static void pack_scales(const BlockQ3_K& block, int place, int index, uint32_t& head, std::byte* groups) {
    const auto first = static_cast<uint32_t>(block.scale(2 * place));
    const auto second = static_cast<uint32_t>(block.scale(2 * place + 1));
    const uint32_t both = first | (second << 6);
    head = (place % 4 == 0 ? block.d : head) | (both >> 8 << (16 + place % 4 * 4));
    element<uint8_t>(groups, index) = static_cast<uint8_t>(both);
  }

  template <Thread T>
  TRIVET_DEVICE Decoded scales_of(const Chunk& chunk, int index) const {
    const Floats2 head = T::unpack_f16(chunk.head);
    const float d = has_bottom() ? head[0] : head[0] / 2;
    if (has_top()) return {{}, {d, d}, {head[1], head[1]}};
    if (type_ == TensorType::Q2_K) {
      const auto nibble = [&](int i) { return static_cast<float>((chunk.groups >> (4 * i)) & 15); };
      return {{}, {d * nibble(0), d * nibble(2)}, {-head[1] * nibble(1), -head[1] * nibble(3)}};
    }
    if (bits_ != 3) {
      const float own = from_f16<T>(chunk.head >> (((index << bits_) & 8) * 2));
      const float step = has_bottom() ? own * 2 : own / 2;
      return {{}, {step, step}, {-own, -own}};
    }
    const uint32_t both = chunk.groups | (chunk.head >> (16 + (index & 3) * 4) << 8);
    const auto scale = [&](int i) {
      return d * static_cast<float>(static_cast<int>((both >> (6 * i)) & 63) - 32);
    };
    return {{}, {scale(0), scale(1)}, {-4 * scale(0), -4 * scale(1)}};
  }

  TensorType type_;
  int bits_;
};

}  // namespace trivet::kernels
