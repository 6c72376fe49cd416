// Types and equality of JSON values, as JSON Schema defines them.
#pragma once

#include <string>

#include "text/grammar/json/json_types.h"
#include "text/json/json.h"

namespace trivet {

JsonType type_of(const Json& value);

/// The same for equal values, whatever the order of their members and the spelling of their numbers.
std::string canonical_text(const Json& value);

}  // namespace trivet
