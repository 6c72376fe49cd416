#pragma once

#include <string>

#include "text/text_file.h"

namespace trivet {

/// The text of a -f flag. As in llama.cpp, the file's last line break is no part of it.
inline std::string read_prompt_file(const std::filesystem::path& path) {
  std::string text = read_text_file(path);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace trivet
