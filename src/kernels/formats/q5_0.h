#pragma once

#include "kernels/formats/bit_planes.h"

namespace trivet::kernels {

/// Planes: the top four bits (16 bytes a chunk), the lowest bit (4), scale (2).
struct Q5_0 {
  static constexpr TensorType kType = TensorType::Q5_0;
  static constexpr int kRegisters = 6;
  using Decoded = Codes<false, false>;
  using Bits = Pack<uint32_t, 1>;

  struct Chunk {
    Words4 nibbles;
    Bits low_bits;
    uint32_t d;
  };

  static constexpr int row_bytes(int chunks) { return 22 * chunks; }

  static void pack(const std::byte* stored, int columns, std::byte* row) {
    const int chunks = chunks_in(columns);
    for_each_chunk<BlockQ5_0, 1>(stored, chunks, [&](const auto& block, int, int index, const auto& codes) {
      element<Words4>(row, index) = pack_nibbles<1>(codes);
      element<Bits>(row + 16 * chunks, index) = pack_leftovers<1, 0>(codes);
      element<uint16_t>(row + 20 * chunks, index) = block.d;
    });
  }

  template <Thread T>
  static TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) {
    return {stream<T>(row, index), element<Bits>(row + 16 * chunks, index),
            element<uint16_t>(row + 20 * chunks, index)};
  }

  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int /*index*/) {
    return {add_leftovers<3>(spread_nibbles<4>(chunk.nibbles), chunk.low_bits), {from_f16<T>(chunk.d) / 8}};
  }
};

}  // namespace trivet::kernels
