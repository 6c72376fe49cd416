#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace trivet::jinja {

/// `operation` is one of + - * / // % ** ~. Integers have 64 bits, and throw when they overflow.
Value calculate(std::string_view operation, const Value& left, const Value& right);

}  // namespace trivet::jinja
