#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace trivet::jinja {

/// Throws an error that starts with the line's number.
Block parse(std::string_view source);

}  // namespace trivet::jinja
