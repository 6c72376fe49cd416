#pragma once

#include <span>
#include <string_view>

#include "text/jinja/arguments.h"

namespace trivet::jinja {

/// `subject | name(arguments)`. Throws for an unknown filter.
Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments);

// Each table has a file of its own.
std::span<const NamedBuiltin> text_filters();
std::span<const NamedBuiltin> list_filters();
std::span<const NamedBuiltin> number_filters();

}  // namespace trivet::jinja
