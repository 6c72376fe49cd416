#pragma once

#include <memory>

#include "chat/dialects/tagged_value.h"

namespace trivet {

/// Keeps a reference to `tags`.
std::unique_ptr<CallParser> tagged_call_parser(const CallContext& context, const ArgumentTags& tags);

}  // namespace trivet
