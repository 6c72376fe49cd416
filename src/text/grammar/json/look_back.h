// Guards see only the text so far. These functions parse that JSON backwards from its end; the grammar has
// kept it well formed.
#pragma once

#include <string>
#include <string_view>

#include "text/grammar/grammar.h"

namespace trivet {

/// The JSON value with which `text` ends.
std::string_view last_json_value(std::string_view text);

/// For the end of a key: fails if its object has that key already.
Guard new_key_guard();
/// For the end of an item: fails with `fault` if its array has an equal item already.
Guard new_item_guard(std::string fault);

}  // namespace trivet
