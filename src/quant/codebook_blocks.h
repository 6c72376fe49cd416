// The blocks of 256 weights that pick points of four or eight weights from a codebook. blocks.h has the
// conventions.
//
// weight = d * (2 * scale(i / 16) + 1) * kBook.unit * coordinate. `index(point)` picks the block's points. In
// IQ2 and IQ3, bit i % 8 of `signs(i / 8)` negates a coordinate. In IQ1, `is_lowered(point)` subtracts
// kIq1Lowering from a point's coordinates.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "quant/codebooks.h"

namespace trivet {

/// Adds the eighth sign to seven, which makes the number of negative ones even.
constexpr int with_even_parity(uint32_t seven) {
  return static_cast<int>(seven) | ((std::popcount(seven) & 1) << 7);
}

/// For 32 weights: seven sign bits for each 8 of them, and a 4-bit scale in the top bits.
struct SignsAndScale {
  std::array<uint16_t, 2> words;

  int signs(int eight) const {
    return with_even_parity(((words[0] | (uint32_t{words[1]} << 16)) >> (7 * eight)) & 127);
  }
  int scale() const { return words[1] >> 12; }
};

struct BlockIQ3_S {
  static constexpr Codebook kBook = kIq3SBook;

  uint16_t d;
  std::array<uint8_t, 64> indices;
  std::array<uint8_t, 8> ninth_bits;
  std::array<uint8_t, 32> sign_bits;
  std::array<uint8_t, 4> scales;

  int index(int point) const { return indices[point] | (((ninth_bits[point / 8] >> (point % 8)) & 1) << 8); }
  int signs(int eight) const { return sign_bits[eight]; }
  int scale(int group) const { return (scales[group / 4] >> (group / 2 % 2 * 4)) & 15; }
};

struct BlockIQ3_XXS {
  static constexpr Codebook kBook = kIq3XxsBook;

  uint16_t d;
  std::array<uint8_t, 64> indices;
  std::array<SignsAndScale, 8> chunks;

  int index(int point) const { return indices[point]; }
  int signs(int eight) const { return chunks[eight / 4].signs(eight % 4); }
  int scale(int group) const { return chunks[group / 2].scale(); }
};

struct BlockIQ2_S {
  static constexpr Codebook kBook = kIq2SBook;

  uint16_t d;
  std::array<uint8_t, 32> indices;
  std::array<uint8_t, 32> sign_bits;
  std::array<uint8_t, 8> high_pairs;
  std::array<uint8_t, 8> scales;

  int index(int point) const {
    return indices[point] | (((high_pairs[point / 4] >> (point % 4 * 2)) & 3) << 8);
  }
  int signs(int eight) const { return sign_bits[eight]; }
  int scale(int group) const { return (scales[group / 2] >> (group % 2 * 4)) & 15; }
};

struct BlockIQ2_XS {
  static constexpr Codebook kBook = kIq2XsBook;

  uint16_t d;
  std::array<uint16_t, 32> points;  ///< a 9-bit index, and seven sign bits above it
  std::array<uint8_t, 8> scales;

  int index(int point) const { return points[point] & 511; }
  int signs(int eight) const { return with_even_parity(points[eight] >> 9); }
  int scale(int group) const { return (scales[group / 2] >> (group % 2 * 4)) & 15; }
};

struct BlockIQ2_XXS {
  static constexpr Codebook kBook = kIq2XxsBook;

  struct Chunk {
    std::array<uint8_t, 4> indices;
    SignsAndScale rest;
  };

  uint16_t d;
  std::array<Chunk, 8> chunks;

  int index(int point) const { return chunks[point / 4].indices[point % 4]; }
  int signs(int eight) const { return chunks[eight / 4].rest.signs(eight % 4); }
  int scale(int group) const { return chunks[group / 2].rest.scale(); }
};

/// Has no field `d`: its bits lie in the top nibbles of `scales`.
struct BlockIQ1_M {
  static constexpr Codebook kBook = kIq1Book;

  std::array<uint8_t, 32> indices;
  std::array<uint8_t, 16> nibbles;  ///< three more bits of an index, and the `is_lowered` bit above them
  std::array<uint16_t, 4> scales;

  int nibble(int point) const { return (nibbles[point / 2] >> (point % 2 * 4)) & 15; }
  int index(int point) const { return indices[point] | ((nibble(point) & 7) << 8); }
  bool is_lowered(int point) const { return nibble(point) >= 8; }
  int scale(int group) const { return (scales[group / 4] >> (group % 4 * 3)) & 7; }
};

struct BlockIQ1_S {
  static constexpr Codebook kBook = kIq1Book;

  uint16_t d;
  std::array<uint8_t, 32> indices;
  std::array<uint16_t, 8> chunks;  ///< three more bits for each of four indices, a scale, and `is_lowered`

  int index(int point) const { return indices[point] | (((chunks[point / 4] >> (point % 4 * 3)) & 7) << 8); }
  bool is_lowered(int point) const { return chunks[point / 4] >= 0x8000; }
  int scale(int group) const { return (chunks[group / 2] >> 12) & 7; }
};

template <class Block>
concept HasSigns = requires(const Block block) {
  block.signs(0);
};

template <class Block>
uint16_t d_of(const Block& block) {
  return block.d;
}

inline uint16_t d_of(const BlockIQ1_M& block) {
  uint16_t d = 0;
  for (int i = 0; i < 4; ++i) d |= (block.scales[i] >> 12) << (4 * i);
  return d;
}

static_assert(sizeof(BlockIQ3_S) == 110 && sizeof(BlockIQ3_XXS) == 98);
static_assert(sizeof(BlockIQ2_S) == 82 && sizeof(BlockIQ2_XS) == 74 && sizeof(BlockIQ2_XXS) == 66);
static_assert(sizeof(BlockIQ1_M) == 56 && sizeof(BlockIQ1_S) == 50);

}  // namespace trivet
