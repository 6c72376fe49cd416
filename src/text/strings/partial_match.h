#pragma once

#include <algorithm>
#include <string_view>

namespace trivet {

/// Where `marker` first starts in `text`, or where it may yet start if more follows, or else the text's size.
inline size_t possible_start(std::string_view text, std::string_view marker) {
  if (const size_t found = text.find(marker); found != std::string_view::npos) return found;
  size_t start = text.size() - std::min(text.size(), marker.size());
  while (!marker.starts_with(text.substr(start))) ++start;
  return start;
}

}  // namespace trivet
