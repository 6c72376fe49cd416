#pragma once

#include <span>
#include <vector>

#include "text/grammar/regex/code_points.h"

namespace trivet::regex {

/// Partitions all characters into equivalence classes that none of the given sets distinguishes.
class Alphabet {
 public:
  /// The class of the surrogates, which are no characters.
  static constexpr int kNoClass = -1;

  explicit Alphabet(std::span<const CodePoints* const> sets);

  int size() const { return static_cast<int>(examples_.size()); }
  char32_t example(int character_class) const { return examples_[character_class]; }
  int class_of(char32_t code) const { return classes_[run_of(code)]; }
  /// The class of each run of alike characters in the range.
  std::span<const int> classes_in(Range range) const;

 private:
  size_t run_of(char32_t code) const;

  /// By run: its first character, and its class.
  std::vector<char32_t> starts_;
  std::vector<int> classes_;
  std::vector<char32_t> examples_;
};

}  // namespace trivet::regex
