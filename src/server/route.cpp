#include "server/route.h"

#include <fmt/format.h>

#include <utility>

#include "server/request_log.h"

namespace trivet {

HttpResponse Protocol::refuse(const Failure& failure) const {
  HttpResponse response = format_error(failure);
  if (failure.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (failure.status == 503) response.headers["Retry-After"] = "1";
  return response;
}

ServerRequest::ServerRequest(std::shared_ptr<const HttpRequest> request, std::shared_ptr<Exchange> taken,
                             const Protocol& protocol, const Route& route, ModelPool& pool,
                             const AccessRules& rules)
    : http(*request),
      exchange(std::move(taken)),
      models(pool),
      access(rules),
      request_(std::move(request)),
      protocol_(protocol),
      route_(route) {}

Fields ServerRequest::body() const {
  if (json_ == nullptr) json_ = parse_client_json(http.body, route_.verbatim_key);
  return {*json_, ""};
}

LocalModel ServerRequest::named_model() const {
  if (models.has_fixed_model()) return models.find("");
  const std::string in_query = http.parameter("model");
  return models.find(http.method == "POST" ? body().text("model", in_query) : in_query);
}

RouteAnswer ServerRequest::with_model(ModelRoute route, std::optional<KeepAlive> keep_alive) const {
  const LocalModel file = named_model();
  exchange->log().set_model(file.name);
  // A request that waits holds no thread, and only its body's text, whose memory the server limits.
  const ServerRequest waiting(request_, exchange, protocol_, route_, models, access);
  const auto has_left = [client = exchange] { return client->is_abandoned(); };
  const auto resume_on_worker = [waiting, route](const ModelLease& model, const std::exception_ptr& failure) {
    waiting.exchange->run_on_worker([=] { waiting.resume(route, model, failure); });
  };
  const ModelLease model = models.acquire(file, {keep_alive, has_left, resume_on_worker});
  return model != nullptr ? route({*this, model}) : std::nullopt;
}

void ServerRequest::resume(ModelRoute route, const ModelLease& model,
                           const std::exception_ptr& failure) const {
  answer_by([&]() -> RouteAnswer {
    if (model != nullptr) return route({*this, model});
    Failure refusal = Failure::of_reply(failure);
    refusal.code = "model_not_loaded";
    return refuse(refusal);
  });
}

std::string ServerRequest::cache_scope(std::string_view salt) const {
  const std::string client = access.client_of(http);
  // The length prefix keeps different pairs of client and salt from giving the same string.
  return fmt::format("{} {}{}", client.size(), client, salt);
}

void ServerRequest::answer_by(const std::function<RouteAnswer()>& work) const {
  if (exchange->is_abandoned()) return;
  RouteAnswer answer;
  try {
    answer = work();
  } catch (const std::exception&) {
    answer = refuse(Failure::of_request(std::current_exception(), route_.prompt_field));
  }
  if (!answer) return;
  exchange->post([response = *std::move(answer)](Responder& responder) mutable {
    responder.respond(std::move(response));
  });
}

HttpResponse ServerRequest::refuse(const Failure& failure) const {
  exchange->log().set_error(failure.code);
  return protocol_.refuse(failure);
}

HttpResponse json_response(const Json& body, int status) {
  return {status, "application/json", json_text(body)};
}

}  // namespace trivet
