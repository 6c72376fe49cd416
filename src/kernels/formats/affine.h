// Q2_K, Q3_K, Q4_1 and Q5_1: unsigned codes of two to five bits, with a scale and an offset.
// NVFP4, Q1_0 and Q2_0 are guests here: they fit the same loads, and so need no kernels of their own.
#pragma once

#include "kernels/formats/low_bits.h"
#include "kernels/formats/nvfp4.h"

namespace trivet::kernels {

/// A format has the planes that it needs, of:
///   middle    8 bytes a chunk    bits 1 and 2 of the codes; a format without bit 0 decodes to doubled codes
///   top       8                  bits 3 and 4
///   bottom    4                  bit 0
///   head      4 for 1, 4 or 8    d, under Q2_K's d_minimum, the top of Q3_K's scales, or the others' offset
///   groups    1 or 2             the rest of Q3_K's two scales, or Q2_K's scales and minimums
/// The guests keep other things in them.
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

  static constexpr bool serves(TensorType type) { return shape_of(type) != 0; }

  explicit constexpr AffineFamily(TensorType type)
      : type_(type),
        bits_(shape_of(type) & 7),
        head_shift_((shape_of(type) >> 3) & 31),
        group_bytes_((shape_of(type) >> 8) & 3),
        is_guest_((shape_of(type) & kGuest) != 0) {}

  constexpr int row_bytes(int chunks) const { return groups_at(chunks) + group_bytes_ * chunks; }

  void pack(const std::byte* stored, int columns, std::byte* row) const {
    if (is_guest_) return pack_guest(stored, chunks_in(columns), row);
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
    chunk.head = element<uint32_t>(row, head_at(chunks) / 4 + (index >> head_shift_));
    if (group_bytes_ == 2) chunk.groups = element<uint16_t>(row, groups_at(chunks) / 2 + index);
    if (group_bytes_ == 1) chunk.groups = element<uint8_t>(row, groups_at(chunks) + index);
    return chunk;
  }

  template <Thread T>
  TRIVET_DEVICE Decoded decode(const Chunk& chunk, int index) const {
    if (is_guest_) return decode_guest<T>(chunk, index);
    Decoded weights = scales_of<T>(chunk, index);
    weights.words = add_leftovers<1>({}, chunk.middle);
    if (has_top()) weights.words = add_leftovers<3>(weights.words, chunk.top);
    if (has_bottom()) weights.words = add_leftovers<0>(weights.words, chunk.bottom);
    return weights;
  }

 private:
  using OneBit = LowBitPlanes<BlockQ1_0, 1>;
  using TwoBits = LowBitPlanes<BlockQ2_0, 2>;
  static constexpr int kGuest = 1 << 10;

  /// A format's numbers, packed into one word without a branch. Given a chain of choices, nvcc repeats it
  /// around every load.
  static constexpr int shape_of(TensorType type) {
    using enum TensorType;
    const auto row = [type](TensorType format, int bits, int head_shift, int group_bytes, int guest = 0) {
      return type == format ? bits | (head_shift << 3) | (group_bytes << 8) | guest : 0;
    };
    return row(Q2_K, 2, 3, 2) | row(Q3_K, 3, 2, 1) | row(Q4_1, 4, 0, 0) | row(Q5_1, 5, 0, 0) |
           row(Q1_0, 1, 3, 0, kGuest) | row(Q2_0, 2, 2, 0, kGuest) | row(NVFP4, 4, 31, 2, kGuest) |
           row(ScaledNVFP4, 4, 31, 2, kGuest);
  }

  constexpr bool has_top() const { return bits_ > 3; }
  constexpr bool has_bottom() const { return (bits_ & 1) != 0; }

  constexpr int bottom_at(int chunks) const { return 4 * (bits_ & 6) * chunks; }
  constexpr int head_at(int chunks) const { return 4 * bits_ * chunks; }
  constexpr int groups_at(int chunks) const {
    return head_at(chunks) + 4 * (((chunks - 1) >> head_shift_) + 1);
  }

  void pack_guest(const std::byte* stored, int chunks, std::byte* row) const {
    if (bits_ == 1) return OneBit::pack(stored, chunks, row);
    if (bits_ == 2) return TwoBits::pack(stored, chunks, row);
    if (type_ == TensorType::NVFP4) return Nvfp4Planes::pack<BlockNVFP4>(stored, chunks, row);
    Nvfp4Planes::pack<BlockScaledNVFP4>(stored, chunks, row);
  }

  template <Thread T>
  TRIVET_DEVICE Decoded decode_guest(const Chunk& chunk, int index) const {
    if (has_bottom()) return OneBit::decode<T>(chunk.bottom, chunk.head, index);
    if (!has_top()) return TwoBits::decode<T>(chunk.middle, chunk.head, index);
    return Nvfp4Planes::decode<T>({{chunk.middle[0], chunk.middle[1], chunk.top[0], chunk.top[1]}},
                                  std::bit_cast<float>(chunk.head), chunk.groups);
  }

  template <class Block, int kBits, int kChunksPerBlock>
  void pack_blocks(const std::byte* stored, int chunks, std::byte* row) const {
    for_each_chunk<Block, kChunksPerBlock>(
        stored, chunks, [&](const Block& block, int place, int index, const ChunkBytes& codes) {
          element<Words2>(row, index) = pack_leftovers<2, kBits % 2>(codes);
          if (has_top()) element<Words2>(row, chunks + index) = pack_leftovers<2, kBits % 2 + 2>(codes);
          if (has_bottom()) element<Bits>(row + bottom_at(chunks), index) = pack_leftovers<1, 0>(codes);
          pack_scales(block, place, index, element<uint32_t>(row + head_at(chunks), index >> head_shift_),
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
    if (bits_ == 2) {
      const auto nibble = [&](int i) { return static_cast<float>((chunk.groups >> (4 * i)) & 15); };
      return {{}, {d * nibble(0), d * nibble(2)}, {-head[1] * nibble(1), -head[1] * nibble(3)}};
    }
    const uint32_t both = chunk.groups | (chunk.head >> (16 + (index & 3) * 4) << 8);
    const auto scale = [&](int i) {
      return d * static_cast<float>(static_cast<int>((both >> (6 * i)) & 63) - 32);
    };
    return {{}, {scale(0), scale(1)}, {-4 * scale(0), -4 * scale(1)}};
  }

  TensorType type_;
  int bits_;
  int head_shift_;  ///< from a chunk's index to its head's
  int group_bytes_;
  bool is_guest_;
};

}  // namespace trivet::kernels
