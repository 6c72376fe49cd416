// The routes for health checks, metrics and status.
#pragma once

#include "server/route.h"

namespace trivet {

RouteAnswer get_health(const RouteRequest& request);
/// In Prometheus's text format.
RouteAnswer get_metrics(const RouteRequest& request);
/// For the chat page: the devices' memory, the links' health and the load.
RouteAnswer get_status(const RouteRequest& request);

}  // namespace trivet
