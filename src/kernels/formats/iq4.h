#pragma once

#include "kernels/formats/levels.h"

namespace trivet::kernels {

/// IQ4_NL has the planes: nibbles (16 bytes a chunk), scale (2).
/// IQ4_XS has: nibbles, the block's scale (2 for eight chunks), the chunk's scale (1).
class Iq4Family {
 public:
  static constexpr int kRegisters = 6;
  static constexpr ByteTable kTable = ByteTable::of(BlockIQ4_NL::kLevels, 1);
  using Decoded = Codes<false, false>;

  struct Chunk {
    Words4 nibbles;
    uint32_t d;
    int scale;
  };

  static constexpr bool serves(TensorType type) {
    return type == TensorType::IQ4_NL || type == TensorType::IQ4_XS;
  }

  explicit constexpr Iq4Family(TensorType type) : block_shift_(type == TensorType::IQ4_XS ? 3 : 0) {}

  constexpr int row_bytes(int chunks) const { return scales_at(chunks) + (has_scales() ? chunks : 0); }

  void pack(const std::byte* stored, int columns, std::byte* row) const {
    const int chunks = chunks_in(columns);
    const auto put = [&](const auto& block, [[maybe_unused]] int group, int index, const auto& codes) {
      element<Words4>(row, index) = pack_nibbles_in_order(codes);
      element<uint16_t>(row + 16 * chunks, index >> block_shift_) = block.d;
      if constexpr (requires { block.scale(0); })
        element<int8_t>(row + scales_at(chunks), index) = static_cast<int8_t>(block.scale(group));
    };
    if (has_scales()) return for_each_chunk<BlockIQ4_XS, 8>(stored, chunks, put);
    for_each_chunk<BlockIQ4_NL, 1>(stored, chunks, put);
  }

  template <Thread T>
  TRIVET_DEVICE Chunk load(const std::byte* row, int chunks, int index) const {
    return {stream<T>(row, index), element<uint16_t>(row + 16 * chunks, index >> block_shift_),
            has_scales() ? element<int8_t>(row + scales_at(chunks), index) : 1};
  }

  template <Thread T>
  static TRIVET_DEVICE Decoded decode(const Chunk& chunk, int /*index*/) {
    return {look_up_levels<T, Iq4Family>(chunk.nibbles),
            {from_f16<T>(chunk.d) * static_cast<float>(chunk.scale)}};
  }

  /// Each bit of the codes halves the candidates, for four bytes at once.
  template <int kFirst = 0, int kBit = 3>
  static constexpr uint32_t levels_of([[maybe_unused]] uint32_t codes) {
    if constexpr (kBit < 0) {
      constexpr uint32_t kLevel = static_cast<uint8_t>(BlockIQ4_NL::kLevels[kFirst]);
      return kLevel * 0x01010101U;
    } else {
      const uint32_t upper = bytes_with_bit(codes, kBit) * 0xFF;
      return (levels_of<kFirst, kBit - 1>(codes) & ~upper) |
             (levels_of<kFirst + (1 << kBit), kBit - 1>(codes) & upper);
    }
  }

 private:
  constexpr bool has_scales() const { return block_shift_ != 0; }
  constexpr int scales_at(int chunks) const { return 16 * chunks + 2 * (chunks >> block_shift_); }

  int block_shift_;  ///< from a chunk's index to its block's
};

}  // namespace trivet::kernels
