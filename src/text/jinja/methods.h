#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace trivet::jinja {

/// A method of a string, a list or a dictionary, bound to it. Not given if there is no such method.
/// One that would change its subject is undefined, as in the sandbox that transformers uses.
Value find_method(const Value& subject, std::string_view name);

}  // namespace trivet::jinja
