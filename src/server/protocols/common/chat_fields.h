// The members of a chat request, besides its messages and tools, that several protocols have.
#pragma once

#include <string>
#include <string_view>

#include "chat/request.h"
#include "text/json/fields.h"

namespace trivet {

/// Sets the answer's schema from the member `key`, whose type is text, json_object or json_schema.
void read_answer_format(const Fields& parent, std::string_view key, ChatRequest& request);

/// `chat_template_kwargs`, for ChatRequest::variables.
std::string read_template_variables(const Fields& body);

}  // namespace trivet
