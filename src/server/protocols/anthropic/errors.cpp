#include "server/protocols/anthropic/errors.h"

#include <nlohmann/json.hpp>

#include "server/route.h"

namespace trivet {
namespace {

const char* anthropic_error_type(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 413:
      return "request_too_large";
    case 503:
      return "overloaded_error";
    default:
      return status >= 500 ? "api_error" : "invalid_request_error";
  }
}

}  // namespace

HttpResponse anthropic_error(const Failure& failure) {
  const Json error{{"type", anthropic_error_type(failure.status)}, {"message", failure.message}};
  return json_response({{"type", "error"}, {"error", error}}, failure.status);
}

}  // namespace trivet
