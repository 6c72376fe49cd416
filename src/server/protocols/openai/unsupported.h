#pragma once

#include "text/json/fields.h"

namespace trivet {

/// Throws, and names the field, if a request asks for something that we do not do and that would change its
/// answer. Other fields that nobody reads, such as `user`, pass.
void refuse_unsupported_fields(const Fields& request);
/// Likewise, in a text completion, for the fields that only a chat supports.
void refuse_chat_fields(const Fields& request);

}  // namespace trivet
