#pragma once

#include <compare>
#include <vector>

namespace trivet::regex {

inline constexpr char32_t kLastCodePoint = 0x10FFFF;
inline constexpr char32_t kFirstSurrogate = 0xD800;
inline constexpr char32_t kFirstLowSurrogate = 0xDC00;
inline constexpr char32_t kLastSurrogate = 0xDFFF;

/// The character that a pair of UTF-16 surrogates stands for.
constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - kFirstSurrogate) << 10) + (low - kFirstLowSurrogate);
}

/// Both ends are included.
struct Range {
  char32_t first;
  char32_t last;

  auto operator<=>(const Range&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// A set of Unicode characters.
class CodePoints {
 public:
  CodePoints() = default;
  /// The ranges may overlap and come in any order.
  explicit CodePoints(std::vector<Range> ranges);

  /// Sorted, with gaps between them.
  const std::vector<Range>& ranges() const { return ranges_; }
  bool contains(char32_t code) const;

  CodePoints operator~() const;
  CodePoints operator|(const CodePoints& other) const;
  CodePoints operator&(const CodePoints& other) const { return ~(~*this | ~other); }

 private:
  std::vector<Range> ranges_;
};

/// What \w and \b take for a word in ECMAScript.
const CodePoints& ascii_word_characters();

}  // namespace trivet::regex
