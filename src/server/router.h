#pragma once

#include <utility>

#include "server/access.h"
#include "serving/pool/model_pool.h"

namespace trivet {

struct RouterOptions {
  AccessRules access;
  bool serves_page = true;
};

/// Checks access, and hands each request to a protocol's route, or to the chat page.
class Router final : public HttpHandler {
 public:
  /// The pool outlives it.
  Router(ModelPool& models, RouterOptions options) : models_(models), options_(std::move(options)) {}

  std::optional<HttpResponse> screen(const HttpRequest& request, Headers& headers) override;
  void handle(const std::shared_ptr<const HttpRequest>& http,
              const std::shared_ptr<Exchange>& exchange) override;
  HttpResponse refusal(std::string_view path, int status, std::string_view reason) override;

 private:
  ModelPool& models_;
  RouterOptions options_;
};

}  // namespace trivet
