#include "text/strings/utf8_stream.h"

#include <utility>

#include "text/strings/utf8.h"

namespace trivet {

std::string Utf8Stream::push(std::string_view bytes) {
  unfinished_ += bytes;
  std::string text;
  std::string_view rest = unfinished_;
  while (!rest.empty()) {
    const Utf8Character character = first_character(rest);
    if (character.state == Utf8Character::State::Unfinished) break;
    append_utf8(character.code, text);
    rest.remove_prefix(character.size);
  }
  unfinished_.erase(0, unfinished_.size() - rest.size());
  return text;
}

std::string Utf8Stream::flush() {
  std::string text;
  if (!std::exchange(unfinished_, {}).empty()) append_utf8(kReplacementCharacter, text);
  return text;
}

}  // namespace trivet
