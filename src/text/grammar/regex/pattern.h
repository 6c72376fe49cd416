#pragma once

#include <compare>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/regex/pcre.h"
#include "text/grammar/regex/syntax.h"

namespace trivet::regex {

/// A regular expression that is searched for anywhere in a text, as JSON Schema's 'pattern' is.
struct Pattern {
  std::string source;
  Expression tree;
  /// Set if an automaton of the tree would match more than the pattern does.
  std::unique_ptr<Pcre> exact;

  /// Throws if the source is not a valid pattern.
  static std::shared_ptr<const Pattern> read(std::string_view source);
  /// Matches each of these texts as a whole.
  static std::shared_ptr<const Pattern> one_of(const std::vector<std::string>& texts);
  static std::shared_ptr<const Pattern> containing(std::string_view text);
};

/// That a text matches a pattern, or that it does not.
struct Condition {
  std::shared_ptr<const Pattern> pattern;
  bool is_negated = false;

  auto operator<=>(const Condition&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace trivet::regex
