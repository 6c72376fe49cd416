#pragma once

#include <string_view>

#include "text/jinja/arguments.h"

namespace trivet::jinja {

/// `subject is name(arguments)`. Throws for an unknown test.
bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments);

}  // namespace trivet::jinja
