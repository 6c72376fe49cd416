#pragma once

#include <cstdint>
#include <string>

#include "text/jinja/value.h"

// Attribute, item and slice access on strings, lists, dictionaries and objects.
namespace trivet::jinja {

/// `value.name`: a method if there is one, and otherwise an entry.
Value get_attribute(const Value& value, const std::string& name);
/// `value[key]`: an entry if there is one, and otherwise a method.
Value get_item(const Value& value, const Value& key);
/// `value[start:stop:step]`, where a bound may be None or not given.
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step);

/// What a loop over the value visits.
List iterate(const Value& value);
int64_t length(const Value& value);

}  // namespace trivet::jinja
