#pragma once

#include "kernels/formats/levels.h"

namespace trivet::kernels {

/// Planes: nibbles (16 bytes a chunk), exponent (1).
struct MXFP4 {
  static constexpr TensorType kType = TensorType::MXFP4;
  static constexpr int kRegisters = 5;
  /// The levels are doubled, since CUDA's lookup is quicker for even entries.
  static constexpr ByteTable kTable = ByteTable::of(BlockMXFP4::kLevels, 2);

  struct Chunk {
    Words4 nibbles;
    uint32_t exponent;
  };

  /// Keeps the nibbles, from which F16 values can be looked up directly.
  struct Decoded : Codes<false, false> {
    Words4 nibbles;
  };

  static constexpr int row_bytes(int chunks) { return 17 * chunks; }

  static void pack(const std::byte* stored, int columns, std::byte* row) {
    const int chunks = chunks_in(columns);
    for_each_chunk<BlockMXFP4, 1>(stored, chunks, [&](const auto& block, int, int index, const auto& codes) {
      element<Words4>(row, index) = pack_nibbles_in_order(codes);
      element<uint8_t>(row + 16 * chunks, index) = block.exponent;
    });
  }

  template <Thread T>
  static TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) {
    return {stream<T>(row, index), element<uint8_t>(row + 16 * chunks, index)};
  }

  /// The exponent 0 gives zeros, in place of weights below 4e-38.
  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int /*index*/) {
    const float scale = std::bit_cast<float>(chunk.exponent << 23) * 0.25F;
    return {{look_up_levels<T, MXFP4>(chunk.nibbles), {scale}}, chunk.nibbles};
  }

  static constexpr uint32_t levels_of(uint32_t codes) {
    // The steps are 2 up to the code 4, then 4, and 8 for the last.
    const uint32_t past_four = codes & (bytes_with_bit(codes, 2) * 3);
    const uint32_t last = bytes_with_bit(past_four & (past_four >> 1), 0);
    const uint32_t magnitudes = 2 * ((codes & 0x07070707U) + past_four) + 4 * last;
    // Subtracting from 0x80 borrows nothing from the next byte.
    const uint32_t negative = bytes_with_bit(codes, 3) * 0xFF;
    return (magnitudes & ~negative) | (((0x80808080U - magnitudes) ^ 0x80808080U) & negative);
  }
};

}  // namespace trivet::kernels
