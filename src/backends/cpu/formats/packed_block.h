// The layout of weights. A matrix is cut into strips of rows, and a strip holds its rows' blocks field by
// field: a field of the file's block, of up to four bytes, lies beside the same field of the other rows.
// So one load gives each lane that field of its own row, and a format decodes as it does in the file.
#pragma once

#include <cstddef>

#include "backends/cpu/simd/byte_dot.h"
#include "quant/tensor_type.h"

namespace trivet::cpu {

inline constexpr int kStripVectors = 2;
inline constexpr int kStripRows = kStripVectors * kLanes;

/// The bytes of a block that hold narrow fields. All others hold 32-bit fields.
struct ShortFields {
  int begin = 0;
  int end = 0;
  int bytes = 2;  ///< of each field
};

/// How a quantized format's weights follow from its codes: weight = scale * (code - zero) - minimum.
struct Coding {
  int bits = 0;
  int group = 32;  ///< the weights that share a scale and a minimum: 16 or 32
  int zero = 0;
  bool has_minimum = false;
};

/// A view of one block in kLanes neighbouring rows of a strip. Each accessor gives a field of all those rows.
class PackedBlock {
 public:
  PackedBlock(const std::byte* block, int vector) : block_(block), first_row_(ptrdiff_t{vector} * kLanes) {}

 protected:
  /// `offset` is the field's place in the file's block.
  const std::byte* field(ptrdiff_t offset, int bytes) const {
    return block_ + offset * kStripRows + first_row_ * bytes;
  }

  Words word(int offset) const { return load<Words>(field(offset, 4)); }
  Floats single(int offset) const { return load<Floats>(field(offset, 4)); }
  Words short_word(int offset) const { return load_shorts(field(offset, 2)); }
  Floats half(int offset) const { return load_f16(field(offset, 2)); }

  /// From each byte of a word, moves `count` bits from bit `from` to bit `to`, and clears the others.
  Words bits_of_bytes(int offset, int from, int count, int to = 0) const {
    return move_bits(word(offset), from, to) & (((1U << count) - 1) * 0x01010101U << to);
  }

  /// `count` bits from bit `first` of the 32-bit fields that start at `fields`. They lie within one field.
  Words bit_field(int fields, int first, int count) const {
    return (word(fields + (first >> 5) * 4) >> (first & 31)) & ((1U << count) - 1);
  }

  Ints signed_byte(int fields, int byte) const {
    return std::bit_cast<Ints>(move_bits(word(fields + byte / 4 * 4), byte % 4 * 8, 24)) >> 24;
  }

 private:
  static Words move_bits(Words bits, int from, int to) {
    return from > to ? bits >> (from - to) : bits << (to - from);
  }

  const std::byte* block_;
  ptrdiff_t first_row_;
};

/// Moves bit i of each lane's nibble to bit `to` of byte i. The multiplication makes four copies, seven bits
/// apart.
inline Words spread_nibble(Words nibble, int to = 0) {
  return (nibble * (0x00204081U << to)) & (0x01010101U << to);
}

/// The base of a format that GGUF files hold. The format gives kShortFields. A float format gives
/// `weight()`. Any other gives kCoding, `codes(column)` for four columns, `scale(group)` and, if it has
/// one, `minimum(group)`.
template <TensorType kFileType>
struct FileFormat : PackedBlock {
  using PackedBlock::PackedBlock;

  static constexpr TensorType kType = kFileType;
  static constexpr int kWeights = type_info(kType).block_weights;
  static constexpr int kBytes = type_info(kType).block_bytes;
};

template <class Format>
concept Quantized = requires {
  Format::kCoding;
};

/// A format may have the bits of its 32-bit fields reordered, by WordOrder's `from_file` and `to_file`.
template <class Format>
concept ReordersWords = requires {
  typename Format::WordOrder;
};

/// A format that is slow to decode anyway is expanded even for one token, which saves compiling a kernel. In
/// place of `codes` it gives `eight_codes(first column / 8)`, for any argument at run time.
template <class Format>
concept AlwaysExpanded = Format::kIsAlwaysExpanded;

/// The bytes that `columns` columns take in a strip. `columns` is a multiple of the block size.
template <class Format>
constexpr ptrdiff_t strip_bytes(int columns) {
  return ptrdiff_t{columns / Format::kWeights} * Format::kBytes * kStripRows;
}

}  // namespace trivet::cpu
