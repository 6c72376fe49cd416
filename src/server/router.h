#pragma once

#include <utility>

#include "server/access.h"
#include "serving/served_model.h"

namespace trivet {

struct RouterOptions {
  AccessRules access;
  bool serves_page = true;
};

/// Checks access, and hands each request to its route in router.cpp's table, or to the chat page.
class Router final : public HttpHandler {
 public:
  /// The model outlives it.
  Router(ServedModel& model, RouterOptions options) : model_(model), options_(std::move(options)) {}

  std::optional<HttpResponse> screen(const HttpRequest& request, Headers& headers) override;
  void handle(const HttpRequest& request, const std::shared_ptr<Exchange>& exchange) override;
  HttpResponse refusal(int status, std::string_view reason) override;

 private:
  ServedModel& model_;
  RouterOptions options_;
};

}  // namespace trivet
