#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace trivet::jinja {

struct Lexeme {
  /// Text is what stands outside tags. The tags' delimiters are symbols: {{ }} {% %}.
  enum class Kind : uint8_t { Text, Name, Literal, Symbol, End };

  Kind kind;
  int line;
  /// Set for a name or a symbol.
  std::string spelling;
  /// Set for text or a literal.
  Value value;
};

/// Reads a template as jinja2 does with trim_blocks and lstrip_blocks. The last lexeme is an End.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace trivet::jinja
