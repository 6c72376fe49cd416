// Helpers for the formats whose nibbles index a table of 16 levels.
//
// Their nibbles lie in the order of their weights, which is how a byte permutation takes its selectors.
#pragma once

#include "kernels/formats/bit_planes.h"
#include "quant/level_blocks.h"

namespace trivet::kernels {

/// A table of 16 bytes.
struct ByteTable {
  uint64_t low;
  uint64_t high;

  static constexpr ByteTable of(const Levels& levels, int factor, int zero = 0) {
    std::array<uint64_t, 2> halves{};
    for (int i = 0; i < 16; ++i)
      halves[i / 8] |= uint64_t{static_cast<uint8_t>(levels[i] * factor + zero)} << (i % 8 * 8);
    return {halves[0], halves[1]};
  }
};

/// A backend that can permute bytes offers `look_up`: the entries of a ByteTable that eight nibbles pick.
template <class T>
concept PermutesBytes = requires(uint32_t nibbles) {
  { T::template look_up<0, 0>(nibbles) } -> std::same_as<Words2>;
};

inline Words4 pack_nibbles_in_order(const ChunkBytes& codes) {
  std::array<uint8_t, kChunk / 2> bytes;
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = codes[2 * i] | (codes[2 * i + 1] << 4);
  return std::bit_cast<Words4>(bytes);
}

/// The chunk's levels as bytes. For other backends, Format::levels_of works on a nibble in each of four
/// bytes.
template <Thread T, class Format>
TRIVET_DEVICE std::array<uint32_t, 8> look_up_levels(const Words4& nibbles) {
  std::array<uint32_t, 8> words;
#pragma unroll
  for (int w = 0; w < 8; ++w) {
    if constexpr (PermutesBytes<T>) {
      words[w] = T::template look_up<Format::kTable.low, Format::kTable.high>(nibbles[w / 2])[w % 2];
    } else {
      const uint32_t four = (nibbles[w / 2] >> (w % 2 * 16)) & 0xFFFFU;
      const uint32_t pairs = (four | (four << 8)) & 0x00FF00FFU;
      words[w] = Format::levels_of((pairs | (pairs << 4)) & 0x0F0F0F0FU);
    }
  }
  return words;
}

}  // namespace trivet::kernels
