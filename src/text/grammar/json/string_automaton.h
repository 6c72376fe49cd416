#pragma once

#include <cstdint>
#include <memory>

#include "text/grammar/grammar.h"
#include "text/grammar/regex/dfa.h"

namespace trivet {

/// How a string's characters are written.
enum class Quoting : uint8_t {
  /// As between JSON's quotes: in UTF-8, or by any escape.
  Escaped,
  /// In UTF-8 only.
  Bare,
};

/// An automaton for the strings that `dfa` accepts and whose length in characters is within `length`. At
/// least one such string must exist.
std::shared_ptr<Automaton> string_automaton(std::shared_ptr<regex::Dfa> dfa, Count length, Quoting quoting);

}  // namespace trivet
