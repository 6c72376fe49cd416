#pragma once

#include <cstddef>
#include <memory>

#include "chat/reply_reader.h"

namespace trivet {

/// Where a code completion ends early. Both limits end it with a whole line, and are off unless above 0.
struct LineLimits {
  /// It ends before a line that has fewer spaces or tabs before its text.
  size_t least_indent = 0;
  /// It ends with the line that is being written so long after the first token.
  double seconds = 0;
};

/// `reader` gives only the answer, as `plain_reader` does.
std::unique_ptr<ReplyReader> with_line_limits(std::unique_ptr<ReplyReader> reader, LineLimits limits);

}  // namespace trivet
