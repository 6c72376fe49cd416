#include "server/protocols/monitoring.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "server/protocols/openai/errors.h"

namespace trivet {

RouteAnswer get_health(const RouteRequest& request) {
  const ServedModel& model = request.model;
  const std::optional<std::string> failure = model.scheduler().failure();
  return failure ? openai_error({503, *failure}) : json_response({{"status", "ok"}});
}

RouteAnswer get_metrics(const RouteRequest& request) {
  const ServedModel& model = request.model;
  const ServingStats stats = model.scheduler().stats();
  const Plan& plan = model.plan();
  std::string text;
  const auto describe = [&](std::string_view name, std::string_view help) {
    text += fmt::format("# HELP trivet_{0} {1}\n# TYPE trivet_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto add = [&](std::string_view name, std::string_view help, uint64_t value) {
    describe(name, help);
    text += fmt::format("trivet_{} {}\n", name, value);
  };
  add("requests_running", "Requests that have a place in the batch.", stats.running);
  add("requests_waiting", "Requests in the queue.", stats.waiting);
  add("prompt_tokens_total", "Prompt tokens that were evaluated.", stats.prompt_tokens);
  add("cached_tokens_total", "Prompt tokens that were reused instead.", stats.cached_tokens);
  add("generated_tokens_total", "Tokens that were generated.", stats.generated_tokens);
  add("preemptions_total", "Times that a request gave up its pages, to be evaluated again.",
      stats.preemptions);
  add("guessed_tokens_total", "Tokens that speculative decoding guessed.", stats.drafts.drafted);
  add("guessed_right_tokens_total", "Guesses that were right.", stats.drafts.accepted);
  add("expert_cache_hits_total", "Choices of experts in host memory that a GPU had cached.",
      stats.experts.hits);
  add("expert_copies_total", "Such choices that were copied to a GPU instead.", stats.experts.copied);
  add("expert_cpu_runs_total", "Such choices that the CPU computed instead.", stats.experts.on_cpu);
  add("cache_pages", "Pages of 32 tokens in the cache.", stats.pages);
  add("cache_pages_used", "Pages that are not free.", stats.used_pages);
  add("cache_pages_reusable", "Pages that are kept for later prompts, and freed when needed.",
      stats.cached_pages);
  describe("device_memory_bytes", "What the model takes on a device.");
  for (size_t index = 0; const StagePlan& stage : plan.stages) {
    text += fmt::format("trivet_device_memory_bytes{{device=\"{}\",part=\"{}\"}} {}\n", stage.budget.name,
                        index++, stage.use.total());
  }
  describe("link_damaged_transfers_total", "Transfers that were damaged, and made again.");
  for (size_t index = 0; const LinkHealth& link : stats.links) {
    text += fmt::format("trivet_link_damaged_transfers_total{{link=\"{}\",index=\"{}\"}} {}\n", link.name,
                        index++, link.damaged_transfers);
  }
  return HttpResponse{200, "text/plain; version=0.0.4; charset=utf-8", text};
}

RouteAnswer get_status(const RouteRequest& request) {
  const ServedModel& model = request.model;
  const ServingStats stats = model.scheduler().stats();
  const Plan& plan = model.plan();
  Json status{{"model", model.name()},    {"context", plan.capacity.context}, {"running", stats.running},
              {"waiting", stats.waiting}, {"devices", Json::array()},         {"links", Json::array()}};
  for (const auto& [budget, part, use] : plan.stages) {
    status["devices"].push_back(
        {{"name", budget.name}, {"layers", part.layers}, {"used", use.total()}, {"memory", budget.memory}});
  }
  for (const LinkHealth& link : stats.links) {
    status["links"].push_back(
        {{"name", link.name}, {"direct", link.is_direct}, {"damaged_transfers", link.damaged_transfers}});
  }
  return json_response(status);
}

}  // namespace trivet
