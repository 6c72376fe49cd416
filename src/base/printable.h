#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace trivet {

/// Text from a file or a server, made fit for a message: short, and without terminal controls.
inline std::string printable(std::string_view text) {
  constexpr size_t kMaxLength = 200;
  std::string result(text.substr(0, kMaxLength));
  std::ranges::replace_if(
      result, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > kMaxLength ? result + "..." : result;
}

}  // namespace trivet
