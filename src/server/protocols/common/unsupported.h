#pragma once

#include <string_view>

#include "text/json/fields.h"

namespace trivet {

/// Whether the member is there, and is not an empty string, list or object.
bool asks_for_something(const Fields& object, std::string_view key);

/// Refuses the first field of `table` that asks for something. The table is a JSON object, which lists for
/// each field the neutral values that clients send and that are accepted.
void refuse_fields(const Fields& object, std::string_view table,
                   std::string_view reason = "is not supported");

/// Throws, and names the field, if a request asks for something that we do not do and that would change its
/// answer. Other fields that nobody reads, such as `user`, pass.
void refuse_unsupported_fields(const Fields& request);
/// Likewise, in a text completion, for the fields that only a chat supports.
void refuse_chat_fields(const Fields& request);
/// Likewise, in Responses and Messages, for the fields that only chat completions have.
void refuse_chat_completion_fields(const Fields& request);

}  // namespace trivet
