#pragma once

#include <functional>
#include <string>

#include "chat/chat_format.h"
#include "generation/scheduler.h"
#include "server/access.h"
#include "server/request_settings.h"

namespace trivet {

struct ApiOptions {
  /// What clients call the model.
  std::string model;
  AccessRules access;
  /// For what a request leaves open. Called for each, as the seed may be random.
  std::function<RequestSettings()> defaults;
  int most_waiting = 0;
  /// May be null.
  Speculator* speculator = nullptr;
};

/// The routes, and the scheduler behind them.
class Api final : public HttpHandler {
 public:
  /// The engine and the tokenizer outlive it.
  Api(Engine& engine, const Tokenizer& tokenizer, const Metadata& metadata, ApiOptions options);

  std::optional<HttpResponse> screen(const HttpRequest& request, Headers& headers) override;
  void handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) override;
  HttpResponse refusal(int status, std::string_view reason) override;

 private:
  /// Empty if a job has taken the exchange over.
  std::optional<HttpResponse> route(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange);
  std::optional<HttpResponse> get(std::string_view path) const;
  Json describe_model() const;
  HttpResponse tokenize(const Fields& request) const;
  HttpResponse detokenize(const Fields& request) const;
  std::vector<Token> token_list(const Fields& request, std::string_view key, const Json& list) const;
  PreparedChat prepare_text(const Fields& request) const;
  void complete(const Fields& request, bool is_chat, const std::shared_ptr<Exchange>& exchange);

  const Plan& plan_;
  const Tokenizer& tokenizer_;
  ApiOptions options_;
  ChatFormat chat_format_;
  int64_t started_;
  /// Last, since its jobs use the rest.
  Scheduler scheduler_;
};

}  // namespace trivet
