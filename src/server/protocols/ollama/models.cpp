// /api/tags, /api/ps and /api/show.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/protocols/ollama/model_card.h"
#include "server/protocols/ollama/routes.h"
#include "server/protocols/ollama/wire.h"

namespace trivet {
namespace {

Json ollama_list_entry(const LocalModel& file) {
  return {{"name", file.name},  {"model", file.name},    {"modified_at", rfc3339_time(file.modified)},
          {"size", file.bytes}, {"digest", file.digest}, {"details", ollama_details(file)}};
}

}  // namespace

RouteAnswer get_ollama_tags(const ServerRequest& request) {
  Json models = Json::array();
  for (const LocalModel& file : request.models.list()) models.push_back(ollama_list_entry(file));
  return json_response({{"models", models}});
}

RouteAnswer get_ollama_ps(const ServerRequest& request) {
  Json models = Json::array();
  for (const PoolStatus::Loaded& model : request.models.status().loaded) {
    uint64_t on_gpus = 0;
    uint64_t on_host = 0;
    for (const StagePlan& stage : model.plan.stages) {
      (stage.budget.is_cpu ? on_host : on_gpus) += stage.use.total();
      on_host += stage.use.host_experts;
    }
    Json& entry = models.emplace_back(ollama_list_entry(model.file));
    entry["size"] = on_gpus + on_host;
    entry["size_vram"] = on_gpus;
    entry["context_length"] = model.plan.capacity.context;
    entry["expires_at"] = rfc3339_time(std::chrono::system_clock::now() + model.time_left);
  }
  return json_response({{"models", models}});
}

RouteAnswer post_ollama_show(const ServerRequest& request) {
  const Fields body = request.body();
  // Older clients write "name".
  const LocalModel file = request.models.find(body.text("model", body.text("name", "")));
  Json card = ollama_model_card(file);
  const PoolStatus pool = request.models.status();
  if (const PoolStatus::Loaded* loaded = pool.find(file.name))
    card["parameters"] = fmt::format("num_ctx {}", loaded->plan.capacity.context);
  return json_response(card);
}

}  // namespace trivet
