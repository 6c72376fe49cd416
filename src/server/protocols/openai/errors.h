#pragma once

#include "server/failure.h"
#include "server/http/exchange.h"

namespace trivet {

/// {"error": {"message", "type", "param", "code"}}
HttpResponse openai_error(const Failure& failure);

}  // namespace trivet
