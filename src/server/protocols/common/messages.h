#pragma once

#include <vector>

#include "chat/request.h"
#include "text/json/fields.h"

namespace trivet {

/// Reads `messages`, in OpenAI's form and in the variations of it that clients send. A client resends its
/// history with every turn, so a message is refused only if nothing can be made of it.
std::vector<Message> read_messages(const Fields& body);

}  // namespace trivet
