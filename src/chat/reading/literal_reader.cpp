#include "chat/reading/literal_reader.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <utility>

#include "text/json/json.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

constexpr std::string_view kEscapeLetters = "bfnrt\\";
constexpr std::string_view kEscapedBytes = "\b\f\n\r\t\\";

/// Checks only the syntax: a JSON parser would reject 1e999, whose digits we just pass on.
bool is_json_number(std::string_view text) {
  const auto take = [&](std::string_view bytes, size_t most) {
    const size_t count = std::min({text.find_first_not_of(bytes), text.size(), most});
    text.remove_prefix(count);
    return count > 0;
  };
  const auto take_digits = [&] { return take("0123456789", text.size()); };
  take("-", 1);
  if (!take("0", 1) && !take_digits()) return false;
  if (take(".", 1) && !take_digits()) return false;
  if (!take("eE", 1)) return text.empty();
  take("+-", 1);
  return take_digits() && text.empty();
}

/// Empty if the word is no number and no constant.
std::string_view word_as_json(std::string_view word) {
  if (word == "true" || word == "True") return "true";
  if (word == "false" || word == "False") return "false";
  if (word == "null" || word == "None") return "null";
  return is_json_number(word) ? word : "";
}

std::optional<char32_t> take_hex_unit(Cursor& in) {
  constexpr size_t kDigits = 4;
  const size_t begin = in.position();
  for (size_t i = 0; i < kDigits; ++i, in.advance()) {
    if (std::isxdigit(in.peek()) == 0) return std::nullopt;
  }
  const char* const digits = in.between(begin, begin + kDigits).data();
  uint32_t unit = 0;
  std::from_chars(digits, digits + kDigits, unit, 16);
  return unit;
}

/// The character that starts with this UTF-16 unit. None for a lone surrogate.
std::optional<char32_t> complete_character(char32_t unit, Cursor& in) {
  if (unit < 0xD800 || unit > 0xDFFF) return unit;
  const std::optional<char32_t> low = in.peek() == '\\' && in.skip("\\u") ? take_hex_unit(in) : std::nullopt;
  if (unit > 0xDBFF || !low || *low < 0xDC00 || *low > 0xDFFF) return std::nullopt;
  return 0x10000 + ((unit - 0xD800) << 10) + (*low - 0xDC00);
}

void append_escaped_byte(int byte, std::string& json) {
  if (is_among(byte, kEscapedBytes)) {
    json += {'\\', kEscapeLetters[kEscapedBytes.find(static_cast<char>(byte))]};
  } else if (byte < ' ') {
    json += fmt::format("\\u{:04x}", byte);
  } else {
    if (byte == '"') json += '\\';
    json += static_cast<char>(byte);
  }
}

}  // namespace

Parsing LiteralReader::step(Cursor& in, std::string& json) {
  if (is_in_string()) return read_string(in, json);
  return word_.empty() ? read_token(in, json) : read_word(in, json);
}

Parsing LiteralReader::read_token(Cursor& in, std::string& json) {
  const int byte = in.peek();
  if (byte == Cursor::kEnd) return Parsing::Malformed;
  if (may_close_ && byte == closers_.back()) {
    in.advance();
    json += byte == ']' ? ']' : '}';
    closers_.pop_back();
    expected_ = Expected::Value;
    owes_comma_ = false;
    return end_item();
  }
  if (expected_ == Expected::Colon && byte == (closers_.back() == ')' && byte == '=' ? '=' : ':')) {
    json += ':';
    expected_ = Expected::Value;
  } else if (expected_ == Expected::CommaOrClose && byte == ',') {
    owes_comma_ = true;
    expected_ = closers_.back() == ']' ? Expected::Value : Expected::Key;
  } else if (!is_among(byte, kWhiteSpace)) {
    return expected_ == Expected::Value || expected_ == Expected::Key ? read_item(in, json)
                                                                      : Parsing::Malformed;
  }
  in.advance();
  return Parsing::Going;
}

Parsing LiteralReader::read_item(Cursor& in, std::string& json) {
  const int byte = in.peek();
  const bool is_raw = in.skip(notation_.raw_quote);
  if (in.is_starved()) return Parsing::Going;
  if (!is_raw) in.advance();
  if (std::exchange(owes_comma_, false)) json += ',';
  const bool opens_keywords = byte == '(' && notation_.takes_keywords && closers_.empty();
  may_close_ = expected_ == Expected::Value && (is_among(byte, "{[") || opens_keywords);
  if (may_close_) {
    if (std::ssize(closers_) == kMaxJsonNesting) return Parsing::Malformed;
    json += byte == '[' ? '[' : '{';
    closers_ += byte == '[' ? ']' : opens_keywords ? ')' : '}';
    expected_ = byte == '[' ? Expected::Value : Expected::Key;
  } else if (is_raw || is_among(byte, "\"'")) {
    json += '"';
    quote_ = is_raw ? notation_.raw_quote : byte == '"' ? "\"" : "'";
    has_escape_ = has_plain_backslash_ = false;
  } else if (std::isalnum(byte) != 0 || byte >= 0x80 || is_among(byte, "-_$@")) {
    word_ = static_cast<char>(byte);
  } else {
    return Parsing::Malformed;
  }
  return Parsing::Going;
}

Parsing LiteralReader::read_word(Cursor& in, std::string& json) {
  const int byte = in.peek();
  if (in.is_starved()) return Parsing::Going;
  const bool is_key = expected_ == Expected::Key;
  if (is_key ? byte >= ' ' && !is_among(byte, ":=,{}<>\"'")
             : std::isalnum(byte) != 0 || byte >= 0x80 || is_among(byte, "+-.")) {
    word_ += static_cast<char>(byte);
    in.advance();
    return Parsing::Going;
  }
  const std::string word = std::exchange(word_, "");
  if (!is_key && word_as_json(word).empty()) return Parsing::Malformed;
  json += is_key ? json_string(without_space(word)) : std::string(word_as_json(word));
  return end_item();
}

Parsing LiteralReader::read_string(Cursor& in, std::string& json) {
  const size_t start = in.position();
  const int byte = in.peek();
  const bool is_raw = quote_ == notation_.raw_quote;
  if (byte == Cursor::kEnd) return Parsing::Malformed;
  if (byte == '\\' && !is_raw) return read_escape(in, json);
  if (byte == quote_.front() && in.skip(quote_)) {
    if (!notation_.has_loose_quotes || is_among(in.peek_past_space(), ",:)]}")) {
      json += '"';
      quote_ = "";
      return end_item();
    }
  }
  if (in.is_starved()) return Parsing::Going;
  in.seek(start + 1);
  append_escaped_byte(byte, json);
  return Parsing::Going;
}

Parsing LiteralReader::read_escape(Cursor& in, std::string& json) {
  in.advance();
  const size_t letter_place = in.position();
  const int letter = in.peek();
  in.advance();
  const std::optional<char32_t> unit = letter == 'u' ? take_hex_unit(in) : std::nullopt;
  const std::optional<char32_t> code = unit ? complete_character(*unit, in) : std::nullopt;
  if (in.is_starved() || (unit && !code)) return Parsing::Malformed;
  std::string text;
  if (code) {
    append_utf8(*code, text);
    has_escape_ = true;
  } else if (is_among(letter, kEscapeLetters)) {
    text = kEscapedBytes[kEscapeLetters.find(static_cast<char>(letter))];
    has_escape_ = true;
  } else if (is_among(letter, "\"'/")) {
    text = static_cast<char>(letter);
  } else {
    text = '\\';
    has_plain_backslash_ = true;
    in.seek(letter_place);
  }
  append_escaped(text, json);
  // "\d+" can mean only one thing, but in "C:\dir\new" the "\n" may or may not be a line break.
  return has_escape_ && has_plain_backslash_ ? Parsing::Malformed : Parsing::Going;
}

Parsing LiteralReader::end_item() {
  may_close_ = expected_ == Expected::Value && !closers_.empty();
  expected_ = expected_ == Expected::Key ? Expected::Colon : Expected::CommaOrClose;
  return closers_.empty() ? Parsing::Done : Parsing::Going;
}

std::optional<std::string> literal_as_json(std::string_view text, Notation notation) {
  Cursor in(without_space(text), 0, Cursor::Source::Finished);
  LiteralReader reader(notation);
  std::string json;
  Parsing progress = Parsing::Going;
  while (progress == Parsing::Going) progress = reader.step(in, json);
  return progress == Parsing::Done && in.is_at_end() ? std::optional(json) : std::nullopt;
}

void append_escaped(std::string_view text, std::string& json) {
  for (const char byte : text) append_escaped_byte(static_cast<uint8_t>(byte), json);
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  append_escaped(text, json);
  return json + '"';
}

}  // namespace trivet
