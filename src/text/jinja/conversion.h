#pragma once

#include <cstdint>
#include <string_view>

#include "text/jinja/value.h"

// Numbers from text and from other numbers.
namespace trivet::jinja {

/// Python's int(text, base) and float(text). The value is not given if the text is no such number.
Value parse_integer(std::string_view text, int64_t base);
Value parse_real(std::string_view text);

/// Python's int(real). Throws if it does not fit in 64 bits.
int64_t truncate(double real);

}  // namespace trivet::jinja
