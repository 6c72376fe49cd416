#pragma once

#include <string>
#include <string_view>

namespace trivet {

inline std::string ascii_upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return result;
}

}  // namespace trivet
