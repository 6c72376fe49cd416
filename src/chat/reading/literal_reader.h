#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chat/reading/cursor.h"

namespace trivet {

/// How a syntax's values differ from JSON and Python's literals.
struct Notation {
  /// A further kind of quote, within which nothing is escaped.
  std::string_view raw_quote;
  /// A quote ends a string only where punctuation follows it.
  bool has_loose_quotes = false;
  /// The value may be a list of keyword arguments in parentheses, which becomes an object.
  bool takes_keywords = false;
};

/// Turns a value into compact JSON as it is written. Numbers keep their digits, and members their order.
/// Beyond JSON it accepts what is unambiguous: Python's quotes and constants, bare keys, trailing commas, raw
/// line breaks in strings, and backslashes in a string that has no escapes.
class LiteralReader {
 public:
  explicit LiteralReader(Notation notation = {}) : notation_(notation) {}

  /// Appends to `json`.
  Parsing step(Cursor& in, std::string& json);
  bool is_in_string() const { return !quote_.empty(); }

 private:
  enum class Expected : uint8_t { Value, Key, Colon, CommaOrClose };

  Parsing read_token(Cursor& in, std::string& json);
  Parsing read_item(Cursor& in, std::string& json);
  Parsing read_word(Cursor& in, std::string& json);
  Parsing read_string(Cursor& in, std::string& json);
  Parsing read_escape(Cursor& in, std::string& json);
  /// After a key or a value.
  Parsing end_item();

  Notation notation_;
  Expected expected_ = Expected::Value;
  /// The closing brackets that are due, innermost last.
  std::string closers_;
  bool may_close_ = false;
  bool owes_comma_ = false;
  /// A number, a constant or a bare key, so far.
  std::string word_;
  /// The quote that opened the current string. Empty outside a string.
  std::string_view quote_;
  bool has_escape_ = false;
  bool has_plain_backslash_ = false;
};

/// The JSON for a text that is one value and nothing else.
std::optional<std::string> literal_as_json(std::string_view text, Notation notation = {});

/// Appends text as it stands between the quotes of a JSON string. It may end within a character.
void append_escaped(std::string_view text, std::string& json);
std::string json_string(std::string_view text);

}  // namespace trivet
