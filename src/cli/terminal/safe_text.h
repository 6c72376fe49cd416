#pragma once

#include <string>
#include <string_view>

namespace trivet {

/// Makes text from a model or a file safe to show on a terminal. Control characters other than line feeds and
/// tabs become visible signs, such as U+241B for an escape, and carriage returns are dropped.
std::string safe_for_terminal(std::string_view text);

}  // namespace trivet
