#include "server/protocols/llama_server/errors.h"

#include <nlohmann/json.hpp>

#include "server/route.h"

namespace trivet {
namespace {

const char* llama_server_error_type(const Failure& failure) {
  if (failure.code == "context_length_exceeded") return "exceed_context_size_error";
  switch (failure.status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 503:
      return "unavailable_error";
    default:
      return failure.status >= 500 ? "server_error" : "invalid_request_error";
  }
}

}  // namespace

HttpResponse llama_server_error(const Failure& failure) {
  const Json error{
      {"code", failure.status}, {"message", failure.message}, {"type", llama_server_error_type(failure)}};
  return json_response({{"error", error}}, failure.status);
}

}  // namespace trivet
