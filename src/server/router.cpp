#include "server/router.h"

#include <fmt/format.h>

#include <array>

#include "server/page/page.h"
#include "server/protocols/monitoring.h"
#include "server/protocols/openai/errors.h"
#include "server/protocols/openai/routes.h"
#include "server/protocols/tokens.h"

namespace trivet {
namespace {

struct Route {
  /// GET also stands for HEAD.
  std::string_view method;
  /// Matches with or without a "/v1" prefix. A path that ends in a slash matches everything below it.
  std::string_view path;
  RouteAnswer (*answer)(const RouteRequest& request);
  /// The member of the body that is at fault if the prompt is too long.
  std::string_view prompt_field;
  bool needs_key = true;
  /// Each protocol has its own shape for errors.
  HttpResponse (*format_error)(const Failure& failure) = openai_error;
};

constexpr std::array kRoutes{
    Route{"POST", "/chat/completions", post_openai_chat, "messages"},
    Route{"POST", "/completions", post_openai_text, "prompt"},
    Route{"GET", "/models", get_openai_models},
    Route{"GET", "/models/", get_openai_model},
    Route{"POST", "/tokenize", post_tokenize},
    Route{"POST", "/detokenize", post_detokenize},
    Route{.method = "GET", .path = "/health", .answer = get_health, .needs_key = false},
    Route{"GET", "/metrics", get_metrics},
    Route{"GET", "/status", get_status},
};

RouteAnswer get_page(const RouteRequest& request) { return page_response(request.http.path); }

constexpr Route kPageRoute{.method = "GET", .answer = get_page, .needs_key = false};
constexpr Route kNoRoute{};

const Route& route_for(std::string_view path, bool serves_page) {
  if (serves_page && page_response(path)) return kPageRoute;
  if (path.starts_with("/v1/")) path.remove_prefix(3);
  for (const Route& route : kRoutes) {
    if (route.path.ends_with('/') ? path.starts_with(route.path) : path == route.path) return route;
  }
  return kNoRoute;
}

RouteAnswer answer_by(const Route& route, const RouteRequest& request) {
  const HttpRequest& http = request.http;
  if (route.answer == nullptr) return route.format_error({404, fmt::format("there is no {}", http.path)});
  if ((http.method == "HEAD" ? "GET" : http.method) != route.method) {
    const std::string_view allowed = route.method == "GET" ? "GET, HEAD" : route.method;
    HttpResponse response = route.format_error({405, fmt::format("{} takes {}", http.path, allowed)});
    response.headers["Allow"] = allowed;
    return response;
  }
  try {
    return route.answer(request);
  } catch (const std::exception&) {
    return route.format_error(Failure::of_request(std::current_exception(), route.prompt_field));
  }
}

/// A browser asks with OPTIONS before it lets a page send a request to another origin.
HttpResponse cors_preflight(const HttpRequest& request) {
  return {.headers = {{"Access-Control-Allow-Methods", "GET, POST"},
                      {"Access-Control-Allow-Headers",
                       std::string(request.header("access-control-request-headers"))}}};
}

}  // namespace

std::optional<HttpResponse> Router::screen(const HttpRequest& request, Headers& headers) {
  const Route& route = route_for(request.path, options_.serves_page);
  std::optional<Failure> failure = options_.access.check_source(request, headers);
  if (!failure && request.method == "OPTIONS") return cors_preflight(request);
  if (!failure && route.needs_key) failure = options_.access.check_key(request);
  return failure ? std::optional(route.format_error(*failure)) : std::nullopt;
}

void Router::handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) {
  if (exchange->is_abandoned()) return;
  RouteAnswer answer = answer_by(route_for(request.path, options_.serves_page),
                                 {request, model_, exchange, options_.access.client_of(request)});
  if (answer) {
    exchange->post([response = *std::move(answer)](Responder& responder) mutable {
      responder.respond(std::move(response));
    });
  }
}

HttpResponse Router::refusal(int status, std::string_view reason) {
  return openai_error({status, std::string(reason)});
}

}  // namespace trivet
