#include <array>
#include <chrono>
#include <nlohmann/json.hpp>

#include "server/protocols/openai/routes.h"
#include "serving/model_kind.h"

namespace trivet {
namespace {

Json describe_model(const LocalModel& file, const PoolStatus& pool) {
  constexpr std::array kKindNames{"llm", "embedding", "rerank"};
  Json model{{"id", file.name},
             {"object", "model"},
             {"created", std::chrono::system_clock::to_time_t(file.modified)},
             {"owned_by", "trivet"},
             {"type", kKindNames.at(static_cast<size_t>(kind_of(file)))},
             {"status", {{"value", pool.state_of(file.name)}}}};
  if (const PoolStatus::Loaded* loaded = pool.find(file.name))
    model["context_length"] = loaded->plan.capacity.context;
  return model;
}

}  // namespace

RouteAnswer get_openai_models(const ServerRequest& request) {
  const PoolStatus pool = request.models.status();
  Json models = Json::array();
  for (const LocalModel& file : request.models.list()) models.push_back(describe_model(file, pool));
  return json_response({{"object", "list"}, {"data", models}});
}

RouteAnswer get_openai_model(const ServerRequest& request) {
  constexpr std::string_view kBeforeName = "/models/";
  const std::string& path = request.http.path;
  const std::string name = percent_decoded(path.substr(path.find(kBeforeName) + kBeforeName.size()));
  return json_response(describe_model(request.models.find(name), request.models.status()));
}

}  // namespace trivet
