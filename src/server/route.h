// The interface between the router and a protocol.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/access.h"
#include "server/job_queue.h"
#include "text/json/client_json.h"
#include "text/json/fields.h"

namespace trivet {

class ServerRequest;
class RouteRequest;

/// Empty if the answer comes later, as it does once a job has taken the request over.
using RouteAnswer = std::optional<HttpResponse>;
/// A route that needs a loaded model.
using ModelRoute = RouteAnswer (*)(const RouteRequest& request);

struct Route {
  /// GET also stands for HEAD.
  std::string_view method;
  /// Matches with or without a "/v1" prefix. A path that ends in a slash matches everything below it.
  std::string_view path;
  /// Runs on a worker's thread. What it throws becomes a Failure.
  RouteAnswer (*answer)(const ServerRequest& request) = nullptr;
  /// The member of the body that is at fault if the prompt is too long.
  std::string_view prompt_field;
  /// See `parse_client_json`.
  std::string_view verbatim_key;
  bool needs_key = true;
  /// It never blocks, so it runs on the I/O thread, however busy the workers are. Its success is not logged.
  bool is_quick = false;
};

/// One HTTP API. router.cpp lists them.
struct Protocol {
  std::span<const Route> routes;
  /// Shapes every error for those routes, even one that comes before the body is read.
  HttpResponse (*format_error)(const Failure& failure) = nullptr;
  /// If not empty, unknown paths that start so get this protocol's errors too.
  std::string_view prefix;

  /// The response of `format_error`, with the headers that its status calls for.
  HttpResponse refuse(const Failure& failure) const;
};

/// A request that has found its route. A copy may outlive the route's call.
class ServerRequest {
 public:
  ServerRequest(std::shared_ptr<const HttpRequest> request, std::shared_ptr<Exchange> taken,
                const Protocol& protocol, const Route& route, ModelPool& pool, const AccessRules& rules);

  /// The body as a JSON object, which lives as long as this request. It is parsed at the first call.
  Fields body() const;
  /// The model that "model" names, in the body or in the query. Throws as ModelPool::find does.
  LocalModel named_model() const;
  /// Calls the route with the named model: at once if that is loaded, and otherwise later, on a worker.
  RouteAnswer with_model(ModelRoute route, std::optional<KeepAlive> keep_alive = std::nullopt) const;
  /// For Job::cache_scope. Requests share cached prefixes only if they have one client and one salt.
  std::string cache_scope(std::string_view salt) const;
  /// The error in the protocol's shape. Its code goes into the log.
  HttpResponse refuse(const Failure& failure) const;
  /// Sends the client what `work` returns or throws.
  void answer_by(const std::function<RouteAnswer()>& work) const;

  const HttpRequest& http;
  std::shared_ptr<Exchange> exchange;
  ModelPool& models;
  const AccessRules& access;

 private:
  void resume(ModelRoute route, const ModelLease& model, const std::exception_ptr& failure) const;

  std::shared_ptr<const HttpRequest> request_;
  const Protocol& protocol_;
  const Route& route_;
  mutable SharedJson json_;
};

/// A request whose model is loaded.
class RouteRequest : public ServerRequest {
 public:
  RouteRequest(const ServerRequest& request, const ModelLease& lease)
      : ServerRequest(request), model(*lease), jobs(exchange, lease) {}

  void submit(Job job, std::shared_ptr<ReplyWriter> writer) const {
    jobs.submit(std::move(job), std::move(writer));
  }

  ServedModel& model;
  JobQueue jobs;
};

/// Makes a ModelRoute into a Route's `answer`.
template <ModelRoute kRoute>
RouteAnswer with_model(const ServerRequest& request) {
  return request.with_model(kRoute);
}

HttpResponse json_response(const Json& body, int status = 200);

}  // namespace trivet
