#include "server/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/completion.h"
#include "server/monitoring.h"
#include "server/page.h"
#include "server/protocols/openai_chat_request.h"
#include "server/responses.h"
#include "server/unsupported_fields.h"
#include "text/field_error.h"

namespace trivet {
namespace {

constexpr std::array<std::string_view, 4> kPostRoutes{"/chat/completions", "/completions", "/tokenize",
                                                      "/detokenize"};

/// Every route may be reached with OpenAI's prefix or without.
std::string_view route_of(const HttpRequest& request) {
  const std::string_view path = request.path;
  return path.starts_with("/v1/") ? path.substr(3) : path;
}

HttpResponse wrong_method(const HttpRequest& request, std::string_view allowed) {
  HttpResponse response = error_response(405, fmt::format("{} takes {}", request.path, allowed));
  response.headers["Allow"] = allowed;
  return response;
}

}  // namespace

Api::Api(Engine& engine, const Tokenizer& tokenizer, const Metadata& metadata, ApiOptions options)
    : plan_(engine.plan()),
      tokenizer_(tokenizer),
      options_(std::move(options)),
      chat_format_(tokenizer, metadata),
      started_(std::time(nullptr)),
      scheduler_(engine, options_.most_waiting, options_.speculator) {}

std::optional<HttpResponse> Api::screen(const HttpRequest& request, Headers& headers) {
  const bool is_public = route_of(request) == "/health" || page_response(request.path);
  return options_.access.screen(request, !is_public, headers);
}

HttpResponse Api::refusal(int status, std::string_view reason) { return error_response(status, reason); }

void Api::handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) {
  if (exchange->is_abandoned()) return;
  std::optional<HttpResponse> response;
  try {
    response = route(request, exchange);
  } catch (const Unavailable& error) {
    response = error_response(503, error.what());
  } catch (const ContextFull& error) {
    const char* const field = route_of(request) == "/completions" ? "prompt" : "messages";
    response = error_response(400, error.what(), {field, "context_length_exceeded"});
  } catch (const FieldError& error) {
    response = error_response(400, error.what(), {error.field()});
  } catch (const Error& error) {
    response = error_response(400, error.what());
  } catch (const std::exception& error) {
    response = error_response(500, error.what());
  }
  if (response)
    exchange->post([answer = *std::move(response)](Responder& responder) { responder.respond(answer); });
}

std::optional<HttpResponse> Api::route(const HttpRequest& request,
                                       const std::shared_ptr<Exchange>& exchange) {
  const std::string_view path = route_of(request);
  if (std::ranges::count(kPostRoutes, path) == 0) {
    std::optional<HttpResponse> response = get(path);
    if (!response) return error_response(404, fmt::format("there is no {}", request.path));
    return request.method == "GET" || request.method == "HEAD" ? response
                                                               : wrong_method(request, "GET, HEAD");
  }
  if (request.method != "POST") return wrong_method(request, "POST");
  const Json body = parse_json(request.body);
  const Fields fields(body, "");
  if (path == "/tokenize") return tokenize(fields);
  if (path == "/detokenize") return detokenize(fields);
  complete(fields, path == "/chat/completions", exchange);
  return std::nullopt;
}

std::optional<HttpResponse> Api::get(std::string_view path) const {
  if (path == "/health") {
    const std::optional<std::string> failure = scheduler_.failure();
    return failure ? error_response(503, *failure) : json_response({{"status", "ok"}});
  }
  if (path == "/models")
    return json_response({{"object", "list"}, {"data", Json::array({describe_model()})}});
  if (path.starts_with("/models/")) return json_response(describe_model());
  if (path == "/metrics") return metrics_response(scheduler_.stats(), plan_);
  if (path == "/status") return status_response(options_.model, scheduler_.stats(), plan_);
  return page_response(path);
}

Json Api::describe_model() const {
  return {{"id", options_.model},
          {"object", "model"},
          {"created", started_},
          {"owned_by", "trivet"},
          {"context_length", plan_.capacity.context}};
}

HttpResponse Api::tokenize(const Fields& request) const {
  if (request.flag("with_pieces", false)) request.refuse("with_pieces", "is not supported");
  const EncodeOptions how{request.flag("add_special", false), request.flag("parse_special", true)};
  return json_response({{"tokens", tokenizer_.encode(request.text("content"), how)}});
}

HttpResponse Api::detokenize(const Fields& request) const {
  const std::vector<Token> tokens = token_list(request, "tokens", request.list("tokens"));
  return json_response({{"content", tokenizer_.decode(tokens, {.spell_special = true})}});
}

std::vector<Token> Api::token_list(const Fields& request, std::string_view key, const Json& list) const {
  std::vector<Token> tokens;
  for (const Json& token : list) {
    if (!token.is_number_unsigned() || token.get<uint64_t>() >= static_cast<uint64_t>(tokenizer_.size())) {
      request.refuse(key, fmt::format("must be one list of token ids from 0 to {}", tokenizer_.size() - 1));
    }
    tokens.push_back(token);
  }
  return tokens;
}

PreparedChat Api::prepare_text(const Fields& request) const {
  const Json* prompt = &request.required("prompt");
  if (prompt->is_array() && !prompt->empty() && !prompt->front().is_number()) {
    if (prompt->size() > 1) request.refuse("prompt", "holds several prompts; send a request for each");
    prompt = &prompt->front();
  }
  if (!prompt->is_string() && !prompt->is_array())
    request.refuse("prompt", "must be a string or a list of token ids");
  return {prompt->is_string() ? tokenizer_.encode(prompt->get<std::string>())
                              : token_list(request, "prompt", *prompt),
          plain_reader(tokenizer_)};
}

void Api::complete(const Fields& request, bool is_chat, const std::shared_ptr<Exchange>& exchange) {
  refuse_unsupported_fields(request, is_chat);
  const RequestSettings settings = read_settings(request, is_chat, options_.defaults());
  PreparedChat prepared = is_chat ? chat_format_.prepare(read_openai_chat(request)) : prepare_text(request);
  if (settings.ignores_end && prepared.filter != nullptr)
    request.refuse("ignore_eos", "cannot be set for a reply in a fixed format");
  auto writer = std::make_shared<CompletionWriter>(tokenizer_, options_.model, settings,
                                                   static_cast<int>(prepared.prompt.size()));
  scheduler_.submit({.prompt = std::move(prepared.prompt),
                     .max_tokens = settings.max_tokens,
                     .sampling = settings.sampling,
                     .tokenizer = &tokenizer_,
                     .reader = std::move(prepared.reader),
                     .filter = std::move(prepared.filter),
                     .stop_strings = settings.stop,
                     .ignores_end = settings.ignores_end,
                     .top_logprobs = settings.top_logprobs,
                     .listener = std::make_shared<Completion>(settings, std::move(writer), exchange)});
}

}  // namespace trivet
