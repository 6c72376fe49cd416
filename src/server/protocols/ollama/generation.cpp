// /api/chat and /api/generate.
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/prompt_limit.h"
#include "server/protocols/common/jobs.h"
#include "server/protocols/common/unsupported.h"
#include "server/protocols/ollama/request.h"
#include "server/protocols/ollama/routes.h"
#include "server/protocols/ollama/writer.h"

namespace trivet {
namespace {

Job new_ollama_job(const RouteRequest& request) {
  Job job = request.model.new_job();
  read_ollama_options(request.body(), job);
  job.cache_scope = read_cache_scope(request);
  return job;
}

RouteAnswer submit_for_ollama(OllamaRoute route, const RouteRequest& request, Job job) {
  auto writer = std::make_shared<OllamaWriter>(route, request, job);
  request.submit(std::move(job), std::move(writer));
  return std::nullopt;
}

RouteAnswer answer_ollama_chat(const RouteRequest& request) {
  Job job = new_ollama_job(request);
  request.model.prepare_chat(read_ollama_chat(request.body()), job);
  return submit_for_ollama(OllamaRoute::Chat, request, std::move(job));
}

RouteAnswer answer_ollama_generate(const RouteRequest& request) {
  const Fields body = request.body();
  const ServedModel& model = request.model;
  refuse_fields(body, R"({"context": []})", "is not supported; send the conversation to /api/chat");
  refuse_fields(body, R"({"template": []})", "is not supported; apply it yourself, and set 'raw'");
  Job job = new_ollama_job(request);
  const bool fills_gap = asks_for_something(body, "suffix");
  if (!fills_gap && !body.flag("raw", false) && model.has_chat_template()) {
    model.prepare_chat(read_ollama_prompt(body), job);
  } else {
    refuse_fields(body, R"({"format": [], "system": [], "images": []})",
                  "needs the model's chat template, which 'raw' and 'suffix' turn off");
    job.prompt = fills_gap
                     ? model.infill().prompt({body.text("prompt", ""), body.text("suffix")}, model.context())
                     : encode_prompt(model.tokenizer(), body.text("prompt"), model.context());
    job.reader = plain_reader(model.tokenizer());
  }
  return submit_for_ollama(OllamaRoute::Generate, request, std::move(job));
}

template <OllamaRoute kRoute>
RouteAnswer report_load(const RouteRequest& request) {
  return json_response(ollama_empty_reply(kRoute, request.model.name(), "load"));
}

/// A request with nothing to answer only loads its model or, with a keep_alive of 0, unloads it.
template <OllamaRoute kRoute>
RouteAnswer answer_or_load(const ServerRequest& request, ModelRoute answer, bool has_input) {
  const std::optional<KeepAlive> keep_alive = read_keep_alive(request.body());
  if (has_input) return request.with_model(answer, keep_alive);
  if (keep_alive != KeepAlive::zero()) return request.with_model(report_load<kRoute>, keep_alive);
  const LocalModel file = request.named_model();
  request.models.unload(file);
  return json_response(ollama_empty_reply(kRoute, file.name, "unload"));
}

}  // namespace

RouteAnswer post_ollama_chat(const ServerRequest& request) {
  const Fields body = request.body();
  if (asks_for_something(body, "prompt")) body.refuse("prompt", "belongs to /api/generate; send 'messages'");
  return answer_or_load<OllamaRoute::Chat>(request, answer_ollama_chat, asks_for_something(body, "messages"));
}

RouteAnswer post_ollama_generate(const ServerRequest& request) {
  const Fields body = request.body();
  if (asks_for_something(body, "messages")) body.refuse("messages", "belong to /api/chat; send a 'prompt'");
  return answer_or_load<OllamaRoute::Generate>(request, answer_ollama_generate,
                                               asks_for_something(body, "prompt") ||
                                                   asks_for_something(body, "suffix") ||
                                                   asks_for_something(body, "images"));
}

}  // namespace trivet
