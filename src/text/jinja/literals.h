#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace trivet::jinja {

/// Each parses the literal at the start of `source`, and removes it from there.
Value take_string(std::string_view& source);
/// After a dot, as in "pair.0.1", a number has no fraction.
Value take_number(std::string_view& source, bool after_dot);

}  // namespace trivet::jinja
