#include "server/protocols/openai/errors.h"

#include <nlohmann/json.hpp>

#include "server/route.h"

namespace trivet {

HttpResponse openai_error(const Failure& failure) {
  const auto or_null = [](std::string_view text) { return text.empty() ? Json() : Json(text); };
  const Json error{{"message", failure.message},
                   {"type", failure.status >= 500 ? "server_error" : "invalid_request_error"},
                   {"param", or_null(failure.field)},
                   {"code", or_null(failure.code)}};
  HttpResponse response = json_response({{"error", error}}, failure.status);
  if (failure.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (failure.status == 503) response.headers["Retry-After"] = "1";
  return response;
}

}  // namespace trivet
