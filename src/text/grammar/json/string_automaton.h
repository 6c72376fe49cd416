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

/// Reads the strings that `dfa` accepts and that have such a length in characters. There must be one.
std::shared_ptr<Automaton> string_automaton(std::shared_ptr<regex::Dfa> dfa, Count length, Quoting quoting);

}  // namespace trivet
