#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace trivet {

/// Makes untrusted text safe to quote in a message: truncated, and printable ASCII only.
inline std::string printable(std::string_view text) {
  constexpr size_t kMaxLength = 200;
  std::string result(text.substr(0, kMaxLength));
  std::ranges::replace_if(
      result, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > kMaxLength ? result + "..." : result;
}

}  // namespace trivet
