#pragma once

#include "text/jinja/arguments.h"
#include "text/strings/marked_text.h"

namespace trivet::jinja {

/// Python's `pattern % values`.
MarkedText format_with_percents(const MarkedText& pattern, const Value& values);

/// Python's `pattern.format(...)`.
MarkedText format_with_braces(const MarkedText& pattern, const Arguments& arguments);

}  // namespace trivet::jinja
