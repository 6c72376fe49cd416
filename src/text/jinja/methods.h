#pragma once

#include <string_view>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

namespace trivet::jinja {

/// A method of a string, a list or a dictionary, bound to it. Not given if there is no such method.
/// One that would change its subject is undefined, as in the sandbox that transformers uses.
Value find_method(const Value& subject, std::string_view name);

/// Whether `change_list` knows this method.
bool changes_list(std::string_view method);
/// Calls `append` or `pop`, and gives its result. As values never change, `list` is replaced by a new one.
Value change_list(Value& list, std::string_view method, const Arguments& arguments);

}  // namespace trivet::jinja
