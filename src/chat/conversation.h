#pragma once

#include "chat/dialect.h"
#include "chat/request.h"

namespace trivet {

/// A request's messages in the form that strict templates take: one system message at most and that first,
/// every content a string, and a call's arguments an object. `tools` is the list on offer, which may be
/// empty.
Json messages_for_template(const std::vector<Message>& history, const Json& tools, const Dialect& dialect);

}  // namespace trivet
