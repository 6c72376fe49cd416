#include "server/protocols/monitoring.h"

#include <array>
#include <nlohmann/json.hpp>

#include "server/protocols/metrics.h"
#include "server/protocols/openai/errors.h"
#include "server/request_log.h"

namespace trivet {
namespace {

RouteAnswer get_health(const ServerRequest& request) {
  if (const std::optional<std::string> failure = request.models.status().failure) throw Unavailable(*failure);
  return json_response({{"status", "ok"}});
}

RouteAnswer get_metrics(const ServerRequest& request) {
  return HttpResponse{200, "text/plain; version=0.0.4; charset=utf-8",
                      prometheus_text(request.models.status(), !request.models.has_fixed_model())};
}

/// The devices' memory, the links' health and the load of one model, which it never loads.
RouteAnswer get_status(const ServerRequest& request) {
  request.exchange->log().omit_success();
  const std::string name = request.named_model().name;
  const PoolStatus pool = request.models.status();
  const PoolStatus::Loaded unloaded{};
  const PoolStatus::Loaded& model = pool.find(name) != nullptr ? *pool.find(name) : unloaded;
  Json status{{"model", name},
              {"state", pool.state_of(name)},
              {"context", model.plan.capacity.context},
              {"running", model.stats.running},
              {"waiting", model.stats.waiting},
              {"devices", Json::array()},
              {"links", Json::array()}};
  for (const auto& [budget, part, use] : model.plan.stages) {
    status["devices"].push_back(
        {{"name", budget.name}, {"layers", part.layers}, {"used", use.total()}, {"memory", budget.memory}});
  }
  for (const LinkHealth& link : model.stats.links) {
    status["links"].push_back(
        {{"name", link.name}, {"direct", link.is_direct}, {"damaged_transfers", link.damaged_transfers}});
  }
  return json_response(status);
}

constexpr std::array kMonitoringRoutes{
    Route{.method = "GET", .path = "/health", .answer = get_health, .needs_key = false, .is_quick = true},
    Route{.method = "GET", .path = "/metrics", .answer = get_metrics, .is_quick = true},
    Route{"GET", "/status", get_status},
};

}  // namespace

const Protocol& monitoring_protocol() {
  static constexpr Protocol kProtocol{kMonitoringRoutes, openai_error};
  return kProtocol;
}

}  // namespace trivet
