#pragma once

#include "server/failure.h"
#include "server/http/exchange.h"

namespace trivet {

/// {"type": "error", "error": {"type", "message"}}
HttpResponse anthropic_error(const Failure& failure);

}  // namespace trivet
