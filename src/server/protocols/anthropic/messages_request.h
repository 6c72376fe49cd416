#pragma once

#include <span>
#include <vector>

#include "chat/request.h"
#include "text/json/fields.h"

namespace trivet {

/// Reads `system` and `messages`. Where a result first refers to a deferred one of `tools`, it describes it.
std::vector<Message> read_anthropic_messages(const Fields& body, std::span<const Tool> tools);

}  // namespace trivet
