#pragma once

#include "kernels/formats/bit_planes.h"

namespace trivet::kernels {

/// Planes: the top four bits (16 bytes a chunk), the low two (8), two scales (2), the block's scale (2 for
/// eight chunks).
struct Q6_K {
  static constexpr TensorType kType = TensorType::Q6_K;
  static constexpr int kRegisters = 8;
  using Decoded = Codes<true, false>;

  struct Chunk {
    Words4 nibbles;
    Words2 low_bits;
    uint32_t scales;
    uint32_t d;
  };

  static constexpr int row_bytes(int chunks) { return 26 * chunks + chunks / 4; }

  static void pack(const std::byte* stored, int columns, std::byte* row) {
    const int chunks = chunks_in(columns);
    for_each_chunk<BlockQ6_K, 8>(
        stored, chunks, [&](const auto& block, int group, int index, const auto& codes) {
          element<Words4>(row, index) = pack_nibbles<2>(codes);
          element<Words2>(row + 16 * chunks, index) = pack_leftovers<2, 0>(codes);
          if (group != 0) return;
          std::memcpy(row + 24 * chunks + 2 * index, block.scales.data(), block.scales.size());
          element<uint16_t>(row + 26 * chunks, index / 8) = block.d;
        });
  }

  template <Thread T>
  static TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) {
    return {stream<T>(row, index), element<Words2>(row + 16 * chunks, index),
            element<uint16_t>(row + 24 * chunks, index), element<uint16_t>(row + 26 * chunks, index >> 3)};
  }

  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int /*index*/) {
    const float d = from_f16<T>(chunk.d) / 4;
    return {add_leftovers<2>(spread_nibbles<4>(chunk.nibbles), chunk.low_bits),
            {d * signed_byte(chunk.scales, 0), d * signed_byte(chunk.scales, 1)}};
  }
};

}  // namespace trivet::kernels
