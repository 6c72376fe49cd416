#pragma once

#include <cstdio>

namespace trivet {

bool is_terminal(std::FILE* stream);

/// The width of the terminal that shows `stream`, or 80 if it does not say.
int terminal_columns(std::FILE* stream);

}  // namespace trivet
