#include "server/router.h"

#include <fmt/format.h>

#include <array>

#include "base/comma_list.h"
#include "base/printable.h"
#include "server/page/extract.h"
#include "server/page/page.h"
#include "server/protocols/anthropic/routes.h"
#include "server/protocols/llama_server/routes.h"
#include "server/protocols/monitoring.h"
#include "server/protocols/ollama/routes.h"
#include "server/protocols/openai/routes.h"
#include "server/protocols/rerank.h"
#include "server/protocols/tokens.h"
#include "server/request_log.h"

namespace trivet {
namespace {

/// The first one shapes the errors for paths that belong to none.
constexpr std::array kProtocols{
    openai_protocol, anthropic_protocol,  llama_server_protocol, ollama_protocol,
    tokens_protocol, monitoring_protocol, extract_protocol,      rerank_protocol,
};

RouteAnswer get_page(const ServerRequest& request) { return page_response(request.http.path); }

constexpr Route kPageRoute{.method = "GET", .answer = get_page, .needs_key = false, .is_quick = true};

struct RouteMatch {
  const Protocol* protocol = &kProtocols.front()();
  /// Null if the path has no route for the method. `methods` then lists those that it has.
  const Route* route = nullptr;
  std::string methods;
  bool needs_key = true;

  void consider(const Protocol& owner, const Route& candidate, std::string_view method) {
    if (route != nullptr) return;
    protocol = &owner;
    needs_key = candidate.needs_key;
    add_to_list(methods, candidate.method == "GET" ? "GET, HEAD" : candidate.method);
    if (candidate.method == (method == "HEAD" ? "GET" : method)) route = &candidate;
  }
};

RouteMatch match_route(std::string_view method, std::string_view path, bool serves_page) {
  RouteMatch match;
  if (serves_page && page_response(path)) match.consider(*match.protocol, kPageRoute, method);
  const std::string_view without_version = path.substr(path.starts_with("/v1/") ? 3 : 0);
  for (const std::string_view spelling : {path, without_version}) {
    if (!match.methods.empty()) break;
    for (const auto protocol : kProtocols) {
      const Protocol& owner = protocol();
      if (match.methods.empty() && !owner.prefix.empty() && spelling.starts_with(owner.prefix))
        match.protocol = &owner;
      for (const Route& route : owner.routes) {
        if (route.path.ends_with('/') ? spelling.starts_with(route.path) : spelling == route.path)
          match.consider(owner, route, method);
      }
    }
  }
  return match;
}

HttpResponse refuse_unrouted(const RouteMatch& match, std::string_view path) {
  if (match.methods.empty()) return match.protocol->refuse({404, "there is no " + printable(path)});
  HttpResponse response =
      match.protocol->refuse({405, fmt::format("{} takes {}", printable(path), match.methods)});
  response.headers["Allow"] = match.methods;
  return response;
}

/// A browser asks with OPTIONS before it lets a page send a request to another origin.
HttpResponse cors_preflight(const HttpRequest& request) {
  return {.headers = {{"Access-Control-Allow-Methods", "GET, POST"},
                      {"Access-Control-Allow-Headers",
                       std::string(request.header("access-control-request-headers"))}}};
}

}  // namespace

std::optional<HttpResponse> Router::screen(const HttpRequest& request, Headers& headers) {
  const RouteMatch match = match_route(request.method, request.path, options_.serves_page);
  std::optional<Failure> failure = options_.access.check_source(request, headers);
  if (!failure && request.method == "OPTIONS") return cors_preflight(request);
  if (!failure && match.needs_key) failure = options_.access.check_key(request);
  return failure ? std::optional(match.protocol->refuse(*failure)) : std::nullopt;
}

void Router::handle(const std::shared_ptr<const HttpRequest>& http,
                    const std::shared_ptr<Exchange>& exchange) {
  const RouteMatch match = match_route(http->method, http->path, options_.serves_page);
  if (match.route == nullptr) {
    return exchange->post([response = refuse_unrouted(match, http->path)](Responder& responder) {
      responder.respond(response);
    });
  }
  const ServerRequest request(http, exchange, *match.protocol, *match.route, models_, options_.access);
  const auto answer = [request, route = match.route] {
    request.answer_by([&] { return route->answer(request); });
  };
  if (!match.route->is_quick) return exchange->run_on_worker(answer);
  exchange->log().omit_success();
  answer();
}

HttpResponse Router::refusal(std::string_view path, int status, std::string_view reason) {
  return match_route("", path, /*serves_page=*/false).protocol->refuse({status, std::string(reason)});
}

}  // namespace trivet
