#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace trivet {

constexpr char32_t kReplacementCharacter = 0xFFFD;

struct Utf8Character {
  enum class State : uint8_t { Whole, Unfinished, Invalid };

  /// U+FFFD unless the character is whole.
  char32_t code;
  /// At least 1. If the character is not whole, the bytes that could have started one.
  size_t size;
  State state;

  bool whole() const { return state == State::Whole; }
};

/// The character that starts a text, which must not be empty.
Utf8Character first_character(std::string_view text);

/// The number of bytes before the first that is no part of a whole character.
size_t valid_utf8_prefix(std::string_view text);

void append_utf8(char32_t code, std::string& text);

}  // namespace trivet
