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
  return json_response({{"error", error}}, failure.status);
}

}  // namespace trivet
