#pragma once

#include <optional>

#include "chat/request.h"
#include "text/json/fields.h"

namespace trivet {

struct AnthropicRequest {
  ChatRequest chat;
  std::optional<int> reasoning_budget;
};

/// Reads the body of a request to the Messages API. Throws a FieldError for a member that has no sensible
/// reading, or that needs what only Anthropic's servers have.
AnthropicRequest read_anthropic_request(const Fields& body);

}  // namespace trivet
