#include "server/protocols/llama_server/routes.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/jobs.h"
#include "server/protocols/common/logprobs.h"
#include "server/protocols/common/prompt_fields.h"
#include "server/protocols/common/unsupported.h"
#include "server/protocols/llama_server/errors.h"
#include "server/protocols/llama_server/request.h"
#include "server/protocols/llama_server/writer.h"

namespace trivet {
namespace {

RouteAnswer complete_prompts(const RouteRequest& request, std::vector<std::vector<Token>> prompts,
                             std::vector<TileSpan> tiles = {}) {
  const Fields body = request.body();
  refuse_chat_fields(body);
  JobGroup group = read_text_jobs(request, std::move(prompts));
  group.tiles = std::move(tiles);
  Job& settings = group.settings;
  // Here, as in llama-server, all the penalties count the window.
  settings.sampling.penalizes_reply = false;
  read_sampler_list(body, settings.sampling);
  if (const int64_t count = body.integer("n_probs", 0, kMaxLogprobs).value_or(0); count > 0)
    settings.top_logprobs = count;
  const LineLimits limits = read_line_limits(body);
  for (PreparedReply& reply : group.replies) reply.reader = with_line_limits(std::move(reply.reader), limits);
  auto writer = std::make_shared<LlamaServerWriter>(request, group);
  submit_group(request, std::move(group), std::move(writer));
  return std::nullopt;
}

RouteAnswer post_completion(const RouteRequest& request) {
  const ServedModel& model = request.model;
  if (request.body().required("prompt").is_object()) {
    PromptWithTiles prompt = model.prepare_raw(read_media_prompt(request.body()));
    return complete_prompts(request, {std::move(prompt.tokens)}, std::move(prompt.tiles));
  }
  return complete_prompts(request, read_prompts(request.body(), model.tokenizer(), model.context()));
}

RouteAnswer post_infill(const RouteRequest& request) {
  const ServedModel& model = request.model;
  return complete_prompts(request,
                          {model.infill().prompt(read_infill_request(request.body()), model.context())});
}

RouteAnswer load_and_get_props(const ServerRequest& request) {
  const std::optional<Failure> refusal = AccessRules::check_load(request.http);
  return refusal && !request.models.has_fixed_model() ? request.refuse(*refusal)
                                                      : request.with_model(get_props);
}

}  // namespace

const Protocol& llama_server_protocol() {
  static constexpr std::array kRoutes{
      Route{"POST", "/completion", with_model<post_completion>, "prompt"},
      Route{"POST", "/infill", with_model<post_infill>, "input_prefix"},
      Route{"GET", "/props", load_and_get_props},
  };
  static constexpr Protocol kProtocol{kRoutes, llama_server_error};
  return kProtocol;
}

}  // namespace trivet
