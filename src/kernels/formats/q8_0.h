#pragma once

#include "kernels/formats/bit_planes.h"

namespace trivet::kernels {

/// Planes: the first 16 codes (16 bytes a chunk), the other 16 (16), scale (2).
struct Q8_0 {
  static constexpr TensorType kType = TensorType::Q8_0;
  static constexpr int kRegisters = 9;
  using Decoded = Codes<false, false>;

  struct Chunk {
    Words4 low;
    Words4 high;
    uint32_t d;
  };

  static constexpr int row_bytes(int chunks) { return 34 * chunks; }

  static void pack(const std::byte* stored, int columns, std::byte* row) {
    const int chunks = chunks_in(columns);
    for_each_chunk<BlockQ8_0, 1>(stored, chunks, [&](const auto& block, int, int index, const auto& codes) {
      const auto halves = std::bit_cast<std::array<Words4, 2>>(codes);
      element<Words4>(row, index) = halves[0];
      element<Words4>(row + 16 * chunks, index) = halves[1];
      element<uint16_t>(row + 32 * chunks, index) = block.d;
    });
  }

  template <Thread T>
  static TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) {
    return {stream<T>(row, index), stream<T>(row + 16 * chunks, index),
            element<uint16_t>(row + 32 * chunks, index)};
  }

  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int /*index*/) {
    const auto& [low, high, d] = chunk;
    return {{low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]}, {from_f16<T>(d)}};
  }
};

}  // namespace trivet::kernels
