#include "text/strings/utf8.h"

#include <utf8proc.h>

#include <array>

namespace trivet {
namespace {

using State = Utf8Character::State;

/// Unicode's table 3-7: the limits on the second byte rule out overlong forms, surrogates and codes
/// past U+10FFFF.
bool may_follow(uint8_t lead, size_t place, uint8_t byte) {
  if (byte < 0x80 || byte > 0xBF) return false;
  if (place > 1) return true;
  switch (lead) {
    case 0xE0:
      return byte >= 0xA0;
    case 0xED:
      return byte < 0xA0;
    case 0xF0:
      return byte >= 0x90;
    case 0xF4:
      return byte < 0x90;
    default:
      return true;
  }
}

}  // namespace

Utf8Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1, State::Whole};
  if (lead < 0xC2 || lead > 0xF4) return {kReplacementCharacter, 1, State::Invalid};

  const size_t size = 2 + size_t{lead >= 0xE0} + size_t{lead >= 0xF0};
  char32_t code = lead & (0x7FU >> size);
  for (size_t place = 1; place < size; ++place) {
    if (place == text.size()) return {kReplacementCharacter, place, State::Unfinished};
    const auto byte = static_cast<uint8_t>(text[place]);
    if (!may_follow(lead, place, byte)) return {kReplacementCharacter, place, State::Invalid};
    code = code << 6 | (byte & 0x3FU);
  }
  return {code, size, State::Whole};
}

size_t valid_utf8_prefix(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    const Utf8Character character = first_character(text.substr(size));
    if (!character.whole()) break;
    size += character.size;
  }
  return size;
}

void append_utf8(char32_t code, std::string& text) {
  std::array<uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(bytes.begin(), bytes.begin() + size);
}

}  // namespace trivet
