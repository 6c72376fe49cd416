#pragma once

#include "server/failure.h"
#include "server/http/exchange.h"

namespace trivet {

/// {"error": {"code", "message", "type"}}, whose code is the status.
HttpResponse llama_server_error(const Failure& failure);

}  // namespace trivet
