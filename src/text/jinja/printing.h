#pragma once

#include <string>

#include "text/jinja/value.h"
#include "text/strings/marked_text.h"

namespace trivet::jinja {

/// Python's str. An undefined value gives nothing.
MarkedText to_text(const Value& value);

/// Python's repr.
MarkedText repr(const Value& value);
std::string repr_of_real(double real);

/// The value as markup, escaped for HTML unless it is markup already.
Value escape(const Value& value);

}  // namespace trivet::jinja
