// What the formats' decoders share: loads that give each lane its chunk's piece of a plane, and the vector
// forms of kernels/formats/bit_planes.h.
#pragma once

#include <array>

#include "backends/cpu/kernels/gpu_layout/input.h"
#include "backends/cpu/simd/byte_dot.h"
#include "backends/cpu/simd/transpose.h"

namespace trivet::cpu::gpu_layout {

using Shorts = uint16_t __attribute__((vector_size(2 * kLanes)));

/// Word w has codes 4w to 4w + 3 of each lane's chunk.
using Codes = std::array<Words, 8>;

/// A decoded step: weight = scale * code + offset, with one pair for a chunk or one for each of its halves.
/// The codes are as ByteDot<kCodeBits> takes them.
template <int kCodeBits, int kScaleCount>
struct StepWeights {
  static constexpr int kBits = kCodeBits;
  static constexpr int kScales = kScaleCount;

  Codes codes;
  std::array<Floats, kScales> scales;
  std::array<Floats, kScales> offsets;
};

/// For weight = scale * (code - zero).
template <int kBits, class... Scales>
StepWeights<kBits, sizeof...(Scales)> with_zero(int zero, const Codes& codes, Scales... scales) {
  return {codes, {scales...}, {scales * static_cast<float>(-zero)...}};
}

/// One step of a row. Its functions take `plane`, the plane's offset in the row in bytes.
struct RowStep {
  const std::byte* row;
  ptrdiff_t chunks;
  ptrdiff_t first;

  /// From a plane with kWords words for each chunk.
  template <int kWords>
  std::array<Words, kWords> words(ptrdiff_t plane) const {
    return load_records<kWords>(row + plane + 4 * kWords * first);
  }

  Words shorts(ptrdiff_t plane) const { return load_shorts(row + plane + 2 * first); }
  Floats f16(ptrdiff_t plane) const { return load_f16(row + plane + 2 * first); }
  Ints signed_bytes(ptrdiff_t plane) const {
    return load_bytes(reinterpret_cast<const int8_t*>(row + plane + first));
  }
  Words bytes(ptrdiff_t plane) const { return std::bit_cast<Words>(signed_bytes(plane)) & 0xFFU; }

  /// From a plane with a word for every kChunks chunks, `stride` bytes apart.
  template <int kChunks = 8>
  Words shared_word(ptrdiff_t plane, size_t stride = 4) const {
    const std::byte* from = row + plane + static_cast<size_t>(first) / kChunks * stride;
    Words values = splat(load<uint32_t>(from));
#pragma GCC unroll 8
    for (uint32_t i = 1; i < kLanes / kChunks; ++i)
      values = lane_numbers() < i * kChunks ? values : splat(load<uint32_t>(from + i * stride));
    return values;
  }

  /// From a plane with an F16 value for each block of eight chunks.
  Floats block_f16(ptrdiff_t plane, size_t stride = 2) const {
    const std::byte* from = row + plane + static_cast<size_t>(first) / 8 * stride;
    Shorts values = load<uint16_t>(from) + Shorts{};
    if constexpr (kLanes > 8)
      values = __builtin_convertvector(lane_numbers(), Shorts) < 8 ? values
                                                                   : load<uint16_t>(from + stride) + Shorts{};
    return load_f16(&values);
  }

  /// Each chunk's place in its block of eight. A step starts on a block, unless it is shorter than one.
  Words places() const { return (lane_numbers() + static_cast<uint32_t>(kLanes < 8 ? first : 0)) & 7U; }
};

constexpr uint32_t in_each_byte(uint32_t byte) { return 0x01010101U * byte; }

/// Widens the F16 value in the low half of each word.
inline Floats low_f16(Words words) {
  const Shorts halves = __builtin_convertvector(words, Shorts);
  return load_f16(&halves);
}

/// Moves a field of each byte from one place in the byte to another, and clears the rest.
inline Words move_fields(Words words, int bits, int from, int to) {
  return (from > to ? words >> (from - to) : words << (to - from)) & (in_each_byte((1U << bits) - 1) << to);
}

/// Codes with the nibbles from bit kAt up. Flipping a nibble's top bit turns a signed code into an unsigned
/// one.
template <int kAt, bool kSigned = false>
Codes spread_nibbles(const std::array<Words, 4>& nibbles) {
  Codes codes;
#pragma GCC unroll 8
  for (int w = 0; w < 8; ++w)
    codes[w] = move_fields(nibbles[w % 4] ^ in_each_byte(kSigned ? 0x88 : 0), 4, w / 4 * 4, kAt);
  return codes;
}

template <int kAt, size_t kBits>
Codes add_leftovers(Codes codes, const std::array<Words, kBits>& leftovers) {
#pragma GCC unroll 8
  for (size_t w = 0; w < 8; ++w) codes[w] |= move_fields(leftovers[w * kBits / 8], kBits, w * kBits % 8, kAt);
  return codes;
}

}  // namespace trivet::cpu::gpu_layout
