// Q4_K and Q5_K, which differ by a fifth bit.
#pragma once

#include "kernels/formats/bit_planes.h"
#include "kernels/formats/q6_k.h"

namespace trivet::kernels {

/// The scales of a block's eight chunks, in as many bytes as the file takes but quicker to pick from.
/// Word 0 has the block's two F16 scales. Words 1 and 2 have a byte per chunk: its scale, under the low two
/// bits of its minimum. Word 3 has a nibble per chunk: the rest of its minimum.
struct BlockScales {
  Words4 words;

  template <class Block>
  static BlockScales of(const Block& block) {
    Words4 words{{block.d | (uint32_t{block.d_minimum} << 16)}};
    for (int group = 0; group < 8; ++group) {
      const auto scale = static_cast<uint32_t>(block.groups.scale(group));
      const auto minimum = static_cast<uint32_t>(block.groups.minimum(group));
      words[1 + group / 4] |= (scale | ((minimum & 3) << 6)) << (group % 4 * 8);
      words[3] |= (minimum >> 2) << (group * 4);
    }
    return {words};
  }

  template <Thread T>
  TRIVET_DEVICE Codes<false, true> apply(const std::array<uint32_t, 8>& codes, int index) const {
    // A choice between two elements would become a run-time index, and put the array into scratch memory.
    const auto byte = static_cast<uint32_t>(((uint64_t{words[2]} << 32) | words[1]) >> ((index & 7) * 8));
    const uint32_t minimum = ((byte >> 6) & 3) | (((words[3] >> ((index & 7) * 4)) & 15) << 2);
    const Floats2 d = T::unpack_f16(words[0]);
    return {codes, {d[0] * static_cast<float>(byte & 63)}, {-d[1] * static_cast<float>(minimum)}};
  }
};

/// Planes: nibbles (16 bytes a chunk), BlockScales (16 for eight chunks).
struct Q4_K {
  static constexpr TensorType kType = TensorType::Q4_K;
  static constexpr int kRegisters = 8;
  using Decoded = Codes<false, true>;
  using Companion = Q6_K;

  struct Chunk {
    Words4 nibbles;
    BlockScales scales;
  };

  static constexpr int row_bytes(int chunks) { return 18 * chunks; }

  static void pack(const std::byte* stored, int columns, std::byte* row) {
    const int chunks = chunks_in(columns);
    for_each_chunk<BlockQ4_K, 8>(
        stored, chunks, [&](const auto& block, int group, int index, const auto& codes) {
          element<Words4>(row, index) = pack_nibbles<0>(codes);
          if (group == 0) element<BlockScales>(row + 16 * chunks, index / 8) = BlockScales::of(block);
        });
  }

  template <Thread T>
  static TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) {
    return {stream<T>(row, index), {stream_scales<T>(row + 16 * chunks, index >> 3)}};
  }

  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int index) {
    return chunk.scales.apply<T>(spread_nibbles<0>(chunk.nibbles), index);
  }
};

/// Planes: those of Q4_K, then the fifth bits (4 bytes a chunk).
struct Q5_K {
  static constexpr TensorType kType = TensorType::Q5_K;
  static constexpr int kRegisters = 9;
  using Decoded = Codes<false, true>;
  using Companion = Q6_K;
  using Bits = Pack<uint32_t, 1>;

  struct Chunk {
    Q4_K::Chunk low;
    Bits high_bits;
  };

  static constexpr int row_bytes(int chunks) { return 22 * chunks; }

  static void pack(const std::byte* stored, int columns, std::byte* row) {
    const int chunks = chunks_in(columns);
    for_each_chunk<BlockQ5_K, 8>(
        stored, chunks, [&](const auto& block, int group, int index, const auto& codes) {
          element<Words4>(row, index) = pack_nibbles<0>(codes);
          element<Bits>(row + 18 * chunks, index) = pack_leftovers<1, 4>(codes);
          if (group == 0) element<BlockScales>(row + 16 * chunks, index / 8) = BlockScales::of(block);
        });
  }

  template <Thread T>
  static TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) {
    return {Q4_K::load<T>(row, chunks, index), element<Bits>(row + 18 * chunks, index)};
  }

  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int index) {
    return chunk.low.scales.apply<T>(add_leftovers<4>(spread_nibbles<0>(chunk.low.nibbles), chunk.high_bits),
                                     index);
  }
};

}  // namespace trivet::kernels
