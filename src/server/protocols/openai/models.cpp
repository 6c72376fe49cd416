#include <nlohmann/json.hpp>

#include "server/protocols/openai/routes.h"

namespace trivet {
namespace {

Json describe_model(const ServedModel& model) {
  return {{"id", model.name()},
          {"object", "model"},
          {"created", model.loaded_at()},
          {"owned_by", "trivet"},
          {"context_length", model.context()}};
}

}  // namespace

RouteAnswer get_openai_models(const RouteRequest& request) {
  return json_response({{"object", "list"}, {"data", Json::array({describe_model(request.model)})}});
}

RouteAnswer get_openai_model(const RouteRequest& request) {
  return json_response(describe_model(request.model));
}

}  // namespace trivet
