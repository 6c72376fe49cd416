#pragma once

#include <string>
#include <string_view>

#include "files/vocabulary/keys.h"

namespace trivet {

/// Appends a token's spelling, with a space for each kSpaceMark.
inline void append_with_spaces(std::string_view spelling, std::string& bytes) {
  while (!spelling.empty()) {
    const bool is_space = spelling.starts_with(kSpaceMark);
    bytes += is_space ? ' ' : spelling.front();
    spelling.remove_prefix(is_space ? kSpaceMark.size() : 1);
  }
}

}  // namespace trivet
