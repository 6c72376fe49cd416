#include "cli/terminal/safe_text.h"

#include "text/strings/utf8.h"

namespace trivet {

std::string safe_for_terminal(std::string_view text) {
  constexpr char32_t kControlPictures = 0x2400;
  std::string safe;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    text.remove_prefix(character.size);
    char32_t code = character.code;
    if (code == '\r') continue;
    if (code < ' ' && code != '\n' && code != '\t') code += kControlPictures;
    // Delete, and the C1 controls, of which U+009B starts an escape sequence.
    if (code >= 0x7F && code < 0xA0) code = kReplacementCharacter;
    append_utf8(code, safe);
  }
  return safe;
}

}  // namespace trivet
