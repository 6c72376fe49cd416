#pragma once

#include "server/route.h"

namespace trivet {

/// /health, /metrics in Prometheus's text format, and /status for the chat page.
const Protocol& monitoring_protocol();

}  // namespace trivet
