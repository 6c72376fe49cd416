// NVFP4's part of AffineFamily, whose kernels it shares.
#pragma once

#include "kernels/formats/mxfp4.h"

namespace trivet::kernels {

/// Planes: the first 16 nibbles (8 bytes a chunk), the other 16 (8), the tensor's scale (4 for the row), two
/// E4M3 scales (2).
struct Nvfp4Planes {
  /// The family's codes are never negative, so they are the doubled levels plus this. As a power of two, it
  /// cancels exactly in F16 too.
  static constexpr int kZero = 32;
  static constexpr ByteTable kTable = ByteTable::of(BlockNVFP4::kLevels, 2, kZero);

  template <class Block>
  static void pack(const std::byte* stored, int chunks, std::byte* row) {
    for_each_chunk<Block, 2>(
        stored, chunks, [&](const Block& block, int place, int index, const auto& codes) {
          const Words4 nibbles = pack_nibbles_in_order(codes);
          element<Words2>(row, index) = {{nibbles[0], nibbles[1]}};
          element<Words2>(row, chunks + index) = {{nibbles[2], nibbles[3]}};
          // `decode` reads the scales 256 times too small, and the codes are four times the E2M1 values.
          if (index == 0) element<float>(row, 4 * chunks) = block.tensor_scale() * 64;
          element<uint16_t>(row + 16 * chunks + 4, index) =
              static_cast<uint16_t>(block.scale_bits(2 * place) | (block.scale_bits(2 * place + 1) << 8));
        });
  }

  template <Thread T>
  static TRIVET_DEVICE Codes<true, true> decode(const Words4& nibbles, float row_scale, uint32_t scales) {
    // Shifted to the top of an F16, an E4M3 number keeps its value but for the exponent's bias.
    const Floats2 pair = T::unpack_f16(((scales & 0xFFU) << 7) | (scales >> 8 << 23));
    const float first = pair[0] * row_scale;
    const float second = pair[1] * row_scale;
    return {look_up_levels<T, Nvfp4Planes>(nibbles), {first, second}, {-kZero * first, -kZero * second}};
  }

  static constexpr uint32_t levels_of(uint32_t codes) {
    // Flipping the top bits adds 128 to each signed byte.
    return (MXFP4::levels_of(codes) ^ 0x80808080U) - (128U - kZero) * 0x01010101U;
  }
};

}  // namespace trivet::kernels
