#include "base/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/fail.h"
#include "base/os/files.h"

namespace trivet {
namespace {

using namespace std::string_view_literals;

struct Encoding {
  std::string_view mark;
  const char* name;
};

/// A file has the first encoding whose byte order mark starts it.
constexpr std::array kEncodings{
    Encoding{"\xFF\xFE\0\0"sv, "UTF-32LE"}, Encoding{"\0\0\xFE\xFF"sv, "UTF-32BE"},
    Encoding{"\xFF\xFE", "UTF-16LE"},       Encoding{"\xFE\xFF", "UTF-16BE"},
    Encoding{"\xEF\xBB\xBF", "UTF-8"},      Encoding{"", "UTF-8"}};

/// Converts into `text` up to the first invalid character. Returns false if there is one.
bool convert_to_utf8(std::string& bytes, const char* encoding, std::string& text) {
  // A character grows by half at most.
  text.resize(bytes.size() + bytes.size() / 2);
  const iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) fail("this system's C library cannot read {}", encoding);
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0;
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& name) {
  const auto [mark, encoding] =
      *std::ranges::find_if(kEncodings, [&](const Encoding& known) { return bytes.starts_with(known.mark); });
  // Much UTF-16 passes for UTF-8 with a NUL beside each letter.
  if (mark.empty() && bytes.find('\0') < 2)
    fail("{} is binary, or UTF-16 without a byte order mark; save it as UTF-8", name);
  bytes.erase(0, mark.size());
  std::string text;
  if (convert_to_utf8(bytes, encoding, text)) return text;
  fail("line {} of {} is not valid {}, so it is damaged or in another encoding; save it as UTF-8",
       std::ranges::count(text, '\n') + 1, name, encoding);
}

std::string read_text_file(const std::filesystem::path& path) {
  return decode_text(read_file(path), path.string());
}

}  // namespace trivet
