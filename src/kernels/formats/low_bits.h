// Q1_0's and Q2_0's part of AffineFamily, whose kernels they share.
#pragma once

#include "kernels/formats/bit_planes.h"
#include "quant/low_bit_blocks.h"

namespace trivet::kernels {

/// Planes: the codes (4 or 8 bytes a chunk), and d (2 for a block), which kernels load two at a time.
template <class Block, int kBits>
struct LowBitPlanes {
  static constexpr int kChunksPerBlock = 4 / kBits;

  static void pack(const std::byte* stored, int chunks, std::byte* row) {
    const int blocks = chunks / kChunksPerBlock;
    std::byte* scales = row + 4 * kBits * chunks;
    for (int index = 0; index < blocks; ++index, stored += sizeof(Block)) {
      Block block;
      std::memcpy(&block, stored, sizeof block);
      const auto words = std::bit_cast<std::array<uint32_t, 4>>(block.bits);
      for (int w = 0; w < 4; ++w)
        element<uint32_t>(row, 4 * index + w) = CodesByByte<kBits>::from_file(words[w]);
      element<uint16_t>(scales, index) = block.d;
    }
    if (blocks % 2 != 0) element<uint16_t>(scales, blocks) = 0;
  }

  template <Thread T>
  static TRIVET_DEVICE Codes<true, true> decode(const Pack<uint32_t, kBits>& codes, uint32_t two_scales,
                                                int index) {
    const float d = from_f16<T>((index & kChunksPerBlock) != 0 ? two_scales >> 16 : two_scales);
    return {add_leftovers<2 - kBits>({}, codes), {d, d}, {-d, -d}};
  }
};

}  // namespace trivet::kernels
