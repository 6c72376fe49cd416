#pragma once

#include "server/route.h"

namespace trivet {

/// The routes that llama-server has of its own, beside OpenAI's.
const Protocol& llama_server_protocol();

RouteAnswer get_props(const RouteRequest& request);

}  // namespace trivet
