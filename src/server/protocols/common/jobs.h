#pragma once

#include "server/route.h"
#include "text/json/fields.h"

namespace trivet {

/// A job with the server's defaults, the body's generation fields and the client's cache scope, and as yet no
/// prompt.
Job read_job(const Fields& body, const RouteRequest& request);

}  // namespace trivet
