#include "text/jinja/literals.h"

#include <algorithm>
#include <string>

#include "base/fail.h"
#include "text/jinja/conversion.h"
#include "text/strings/utf8.h"

namespace trivet::jinja {
namespace {

constexpr std::string_view kDigits = "0123456789_";
constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

size_t end_of_run(std::string_view text, std::string_view characters, size_t start = 0) {
  return std::min(text.find_first_not_of(characters, start), text.size());
}

std::string_view take(std::string_view& source, size_t size) {
  const std::string_view taken = source.substr(0, size);
  source.remove_prefix(taken.size());
  return taken;
}

char32_t take_hex_code(std::string_view& source, size_t size) {
  const std::string_view digits = take(source, size);
  const int64_t code = end_of_run(digits, kHexDigits) == size ? parse_integer(digits, 16).integer() : -1;
  if (code < 0 || code > 0x10FFFF) fail("the escape with '{}' names no character", digits);
  return static_cast<char32_t>(code);
}

/// `source` starts after a backslash.
void take_escape(std::string_view& source, std::string& text) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  if (const size_t size = end_of_run(source.substr(0, 3), "01234567"); size > 0) {
    append_utf8(static_cast<char32_t>(parse_integer(take(source, size), 8).integer()), text);
    return;
  }
  const char letter = take(source, 1).front();
  if (const size_t known = kLetters.find(letter); known != std::string::npos) {
    text += kMeanings[known];
  } else if (const size_t width = std::string_view("xuU").find(letter); width != std::string::npos) {
    append_utf8(take_hex_code(source, size_t{2} << width), text);
  } else if (letter != '\n') {
    text += {'\\', letter};
  }
}

/// Where `mark` and the digits after it end, or `place` if they do not stand there.
size_t after_digits(std::string_view source, size_t place, std::string_view mark) {
  if (!source.substr(place).starts_with(mark)) return place;
  const size_t end = end_of_run(source, kDigits, place + mark.size());
  return end > place + mark.size() ? end : place;
}

}  // namespace

Value take_string(std::string_view& source) {
  const char quote = take(source, 1).front();
  std::string text;
  while (!source.empty()) {
    const char byte = take(source, 1).front();
    if (byte == quote) return Value(text);
    if (byte == '\\' && !source.empty()) {
      take_escape(source, text);
    } else {
      text += byte;
    }
  }
  fail("a string is not closed");
}

Value take_number(std::string_view& source, bool after_dot) {
  for (const auto& [prefix, base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!source.starts_with(prefix)) continue;
    Value number = parse_integer(take(source, end_of_run(source, kHexDigits, 2)), base);
    if (!number.is_given()) fail("a number that starts with {} has wrong digits", prefix);
    return number;
  }
  const size_t whole = end_of_run(source, kDigits);
  const size_t fraction = after_digits(source, whole, ".");
  size_t end = fraction;
  for (const char* mark : {"e", "e+", "e-", "E", "E+", "E-"})
    end = std::max(end, after_digits(source, fraction, mark));
  return after_dot || end == whole ? parse_integer(take(source, whole), 10) : parse_real(take(source, end));
}

}  // namespace trivet::jinja
