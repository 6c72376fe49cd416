#pragma once

#include "text/json.h"

namespace trivet {

/// Throws, and names the field, if a request asks for something that we do not do and that would change its
/// answer. Other fields that nobody reads, such as `user`, pass.
void refuse_unsupported_fields(const Fields& request);
/// Likewise for what only a chat can have.
void refuse_chat_fields(const Fields& request);

}  // namespace trivet
