#pragma once

#include "chat/request.h"
#include "text/json/fields.h"

namespace trivet {

/// Reads the conversation, the tools and the answer's format from the body of a chat completion request.
/// Throws a FieldError for a member that has no sensible reading.
ChatRequest read_openai_chat(const Fields& body);

}  // namespace trivet
