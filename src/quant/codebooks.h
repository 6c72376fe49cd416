// The codebooks of the IQ1, IQ2 and IQ3 formats, as one table with a byte for each coordinate.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "quant/codebook_points.h"

namespace trivet {

/// A codebook's place in the table.
struct Codebook {
  int first_word = 0;
  int index_bits = 0;
  int point_words = 0;  ///< 1 for points of four coordinates, and 2 for eight
  float unit = 0;       ///< what a coordinate of 1 stands for

  constexpr int end() const { return first_word + (point_words << index_bits); }
};

inline constexpr Codebook kIq3SBook{0, 9, 1, 1};
inline constexpr Codebook kIq3XxsBook{kIq3SBook.end(), 8, 1, 0.25F};
inline constexpr Codebook kIq2SBook{kIq3XxsBook.end(), 10, 2, 0.125F};
inline constexpr Codebook kIq2XsBook{kIq2SBook.end(), 9, 2, 0.125F};
inline constexpr Codebook kIq2XxsBook{kIq2XsBook.end(), 8, 2, 0.125F};
inline constexpr Codebook kIq1Book{kIq2XxsBook.end(), 11, 2, 0.125F};

/// The bias that is added to IQ1's coordinates to store them unsigned.
inline constexpr int kIq1Zero = 9;
/// What a block may subtract from all coordinates of an IQ1 point.
inline constexpr int kIq1Lowering = 2;

struct CodebookTable {
  /// Compilers evaluate a plain array several times as fast as a std::array.
  alignas(8) uint32_t all_words[kIq1Book.end()];

  constexpr const uint32_t* words(const Codebook& book) const { return all_words + book.first_word; }

  /// Unpacks `points`, as codebook_points.h encodes them. `values` has the coordinate for each digit.
  constexpr void add(const Codebook& book, std::string_view points, std::initializer_list<uint32_t> values) {
    const uint32_t* value_of = values.begin();
    const size_t base = values.size();
    uint32_t* word = all_words + book.first_word;
    size_t number = 0;
    for (const char c : points) {
      number += c == '+' ? 62 : c <= '9' ? c - '0' : c <= 'Z' ? c - 'A' + 10 : c - 'a' + 36;
      if (c == '+') continue;
      size_t digits = number++;
      for (int i = 0; i < book.point_words; ++i, ++word) {
        for (int shift = 0; shift < 32; shift += 8, digits /= base) *word |= value_of[digits % base] << shift;
      }
    }
  }
};

/// Slow to compile, so only the code that decodes calls it. It is not a constructor because nvcc 13.0 leaves
/// a static object in device code as zeros if a constexpr constructor makes it.
constexpr CodebookTable make_codebooks() {
  CodebookTable table{};
  table.add(kIq3SBook, codebook_points::kIq3S, {1, 3, 5, 7, 9, 11, 13, 15});
  table.add(kIq3XxsBook, codebook_points::kIq3Xxs, {4, 12, 20, 28, 36, 44, 52, 62});
  table.add(kIq2SBook, codebook_points::kIq2S, {8, 25, 43});
  table.add(kIq2XsBook, codebook_points::kIq2Xs, {8, 25, 43});
  table.add(kIq2XxsBook, codebook_points::kIq2Xxs, {8, 25, 43});
  table.add(kIq1Book, codebook_points::kIq1, {kIq1Zero - 7, kIq1Zero + 1, kIq1Zero + 9});
  return table;
}

}  // namespace trivet
