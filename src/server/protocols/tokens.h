// llama-server's routes between text and token ids.
#pragma once

#include <cstddef>

#include "server/route.h"

namespace trivet {

const Protocol& tokens_protocol();

/// The most tokens that a client may have counted. It is more than the context, since clients count a text in
/// order to cut it up.
size_t max_counted_tokens(const ServedModel& model);

}  // namespace trivet
