#pragma once

#include "kernels/formats/bit_planes.h"

namespace trivet::kernels {

/// Planes: nibbles (16 bytes a chunk), scale (2).
struct Q4_0 {
  static constexpr TensorType kType = TensorType::Q4_0;
  static constexpr int kRegisters = 5;
  using Decoded = Codes<false, false>;

  struct Chunk {
    Words4 nibbles;
    uint32_t d;
  };

  static constexpr int row_bytes(int chunks) { return 18 * chunks; }

  static void pack(const std::byte* stored, int columns, std::byte* row) {
    const int chunks = chunks_in(columns);
    for_each_chunk<BlockQ4_0, 1>(stored, chunks, [&](const auto& block, int, int index, const auto& codes) {
      element<Words4>(row, index) = pack_nibbles<0>(codes);
      element<uint16_t>(row + 16 * chunks, index) = block.d;
    });
  }

  template <Thread T>
  static TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) {
    return {stream<T>(row, index), element<uint16_t>(row + 16 * chunks, index)};
  }

  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int /*index*/) {
    return {spread_nibbles<4>(chunk.nibbles), {from_f16<T>(chunk.d) / 16}};
  }
};

}  // namespace trivet::kernels
