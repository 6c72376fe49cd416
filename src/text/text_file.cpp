#include "text/text_file.h"

#include <iostream>
#include <iterator>
#include <string_view>

#include "base/fail.h"
#include "base/files.h"
#include "text/utf8.h"

namespace trivet {
namespace {

bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }

/// `bytes` starts with its byte order mark.
std::string from_utf16(std::string_view bytes, const std::string& name) {
  const size_t high_byte = bytes.front() == '\xFE' ? 0 : 1;
  const auto fail_at = [&](size_t place) {
    fail("{} is marked as UTF-16 but has a broken character at byte {}; save it as UTF-8", name, place);
  };
  const auto unit_at = [&](size_t place) -> char32_t {
    if (place + 2 > bytes.size()) fail_at(place);
    return static_cast<uint8_t>(bytes[place + high_byte]) * 256U +
           static_cast<uint8_t>(bytes[place + 1 - high_byte]);
  };

  std::string text;
  for (size_t place = 2; place < bytes.size(); place += 2) {
    char32_t code = unit_at(place);
    if (is_high_surrogate(code) && is_low_surrogate(unit_at(place + 2))) {
      place += 2;
      code = 0x10000 + ((code - 0xD800) << 10) + (unit_at(place) - 0xDC00);
    }
    if (is_high_surrogate(code) || is_low_surrogate(code)) fail_at(place);
    append_utf8(code, text);
  }
  return text;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  const bool piped = path == "-";
  std::string bytes = piped ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : read_file(path);
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return from_utf16(bytes, piped ? "standard input" : path.string());
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

}  // namespace trivet
