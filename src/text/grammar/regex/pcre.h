// What is left to PCRE2: Unicode's properties, and patterns that no finite automaton can match.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "text/grammar/regex/code_points.h"

namespace trivet::regex {

/// A compiled pattern, read as ECMAScript does where PCRE2 has an option for that. Threads may share one.
class Pcre {
 public:
  /// Throws PCRE2's message if the pattern is invalid.
  explicit Pcre(std::string_view pattern);
  ~Pcre();

  /// `text` is UTF-8. Backtracking counts against the thread's budgets, and has a limit of its own.
  bool is_found_in(std::string_view text) const;

 private:
  struct Code;
  std::unique_ptr<Code> code_;
};

/// What \p{name} matches. Throws for an unknown name.
CodePoints characters_with_property(const std::string& name);

}  // namespace trivet::regex
