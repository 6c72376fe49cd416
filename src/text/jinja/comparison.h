#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace trivet::jinja {

bool equal(const Value& left, const Value& right);
/// Throws for values that Python does not order.
bool less(const Value& left, const Value& right);
bool contains(const Value& container, const Value& item);

/// `operation` is one of == != < <= > >= in, or "not in".
bool compare(std::string_view operation, const Value& left, const Value& right);

}  // namespace trivet::jinja
