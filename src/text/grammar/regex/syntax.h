#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "text/grammar/count.h"
#include "text/grammar/regex/code_points.h"

namespace trivet::regex {

/// A node of a regular expression's syntax tree.
struct Expression {
  enum class Kind : uint8_t {
    Character,
    Sequence,
    Choice,
    Repeat,
    LookAhead,
    NegativeLookAhead,
    Start,
    End,
    WordBoundary,
    NoWordBoundary,
    /// Something that only PCRE2 can match, such as a back-reference. Its part matches all that it may.
    Opaque,
  };

  Kind kind = Kind::Sequence;
  std::vector<Expression> parts;
  /// Validators disagree on whether \w and \d reach beyond ASCII. A character is in `sure` if it matches on
  /// both readings, and in `possible` if it does on either.
  CodePoints sure;
  CodePoints possible;
  Count count;

  static Expression character(Range range);
  static Expression any_text();
  /// Wraps one part by moving it; a list in braces would copy it.
  static Expression around(Kind kind, Expression part);
};

/// Reads ECMAScript's syntax, with the spellings that Python and Rust add. None if it has anything else, or
/// is malformed.
std::optional<Expression> parse(std::string_view pattern);

}  // namespace trivet::regex
