// For prompts, weights are first expanded, 256 columns at a time, to a form that needs no decoding.
#pragma once

#include "backends/cpu/formats/floats.h"

namespace trivet::cpu {

/// 32 weights as a byte for each code, and a float for each scale and minimum.
template <Coding kSourceCoding>
struct ByteCodes : PackedBlock {
  using PackedBlock::PackedBlock;
  static constexpr Coding kCoding = kSourceCoding;
  static constexpr int kWeights = 32;
  static constexpr int kGroups = kWeights / kCoding.group;
  static constexpr int kScales = kWeights;
  static constexpr int kMinimums = kScales + 4 * kGroups;
  static constexpr int kBytes = kMinimums + (kCoding.has_minimum ? 4 * kGroups : 0);

  Words codes(int column) const { return word(column); }
  Floats scale(int group) const { return single(kScales + 4 * group); }
  Floats minimum(int group) const { return single(kMinimums + 4 * group); }
};

template <class Format>
struct Expansion {
  using Type = F32;
};

template <Quantized Format>
struct Expansion<Format> {
  using Type = ByteCodes<Format::kCoding>;
};

template <class Format>
using Expanded = typename Expansion<Format>::Type;

/// Writes one vector's share of a block, as blocks of Expanded<Format>.
template <class Format>
void expand_block(const Format& block, int vector, std::byte* __restrict out) {
  const auto put = [&](ptrdiff_t offset, auto field) {
    store(field, out + offset * kStripRows + vector * sizeof field);
  };
  if constexpr (AlwaysExpanded<Format>) {
    using Out = Expanded<Format>;
#pragma GCC unroll 1
    for (int group = 0; group < Format::kWeights / 16; ++group) {
      const int offset = group / 2 * Out::kBytes;
#pragma GCC unroll 2
      for (int eight = 0; eight < 2; ++eight) {
        const auto codes = block.eight_codes(2 * group + eight);
        put(offset + group % 2 * 16 + 8 * eight, codes[0]);
        put(offset + group % 2 * 16 + 8 * eight + 4, codes[1]);
      }
      put(offset + Out::kScales + group % 2 * 4, block.scale(group));
    }
  } else if constexpr (Quantized<Format>) {
    using Out = Expanded<Format>;
#pragma GCC unroll 64
    for (int column = 0; column < Format::kWeights; column += 4) {
      put(column / Out::kWeights * Out::kBytes + column % Out::kWeights, block.codes(column));
    }
#pragma GCC unroll 16
    for (int group = 0; group < Format::kWeights / Out::kCoding.group; ++group) {
      const int offset = group / Out::kGroups * Out::kBytes + group % Out::kGroups * 4;
      put(offset + Out::kScales, block.scale(group));
      if constexpr (Out::kCoding.has_minimum) put(offset + Out::kMinimums, block.minimum(group));
    }
  } else {
    put(0, block.weight());
  }
}

}  // namespace trivet::cpu
