#include "cli/flags/prompt_file.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/log.h"
#include "base/text_file.h"

namespace trivet {
namespace {

/// Where it does not, a carriage return may be meant.
bool ends_all_lines_in_crlf(std::string_view text) {
  for (size_t at = text.find_first_of("\r\n"); at != std::string_view::npos;
       at = text.find_first_of("\r\n", at + 2)) {
    if (text.substr(at, 2) != "\r\n") return false;
  }
  return true;
}

}  // namespace

std::string read_whole_prompt_file(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  std::string text = decode_text(path == "-" ? read_standard_input() : read_file(path), name);
  if (text.empty()) log_warning(fmt::format("{} is empty", name));
  if (ends_all_lines_in_crlf(text)) std::erase(text, '\r');
  if (text.find('\r') != std::string::npos)
    log_warning(fmt::format("{} has line ends that are neither all LF nor all CRLF; they are kept", name));
  if (text.find('\0') != std::string::npos)
    log_warning(fmt::format("{} has NUL characters; if it is UTF-16, save it as UTF-8", name));
  return text;
}

std::string read_prompt_file(const std::string& path) {
  std::string text = read_whole_prompt_file(path);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace trivet
