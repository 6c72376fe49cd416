// What the server says of itself.
#pragma once

#include "generation/batcher.h"
#include "server/http.h"

namespace trivet {

/// In Prometheus's text format.
HttpResponse metrics_response(const ServingStats& stats, const Plan& plan);
/// For the chat page: the devices' memory, the links' health and the load.
HttpResponse status_response(const std::string& model, const ServingStats& stats, const Plan& plan);

}  // namespace trivet
