#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace trivet::jinja {

/// What a template is given as a string, under `key` if it is a dictionary's entry. It is quoted, but
/// for a `role` or a `type` that is a plain word: templates build "<|user|>" out of those.
Value input_text(std::string_view text, std::string_view key = "");

/// Python's json.loads, with strings as `input_text` marks them. Long numbers keep their digits.
Value from_json(std::string_view json);

}  // namespace trivet::jinja
