#include <nlohmann/json.hpp>
#include <string>

#include "files/vocabulary/keys.h"
#include "server/protocols/llama_server/request.h"
#include "server/protocols/llama_server/routes.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {
namespace {

/// By the names that a request would give them.
Json describe_defaults(const Job& job) {
  const SamplerSettings& sampling = job.sampling;
  return {{"n_predict", job.max_tokens},
          {"temperature", decimal_json(sampling.temperature)},
          {"top_k", sampling.top_k},
          {"top_p", decimal_json(sampling.top_p)},
          {"min_p", decimal_json(sampling.min_p)},
          {"repeat_last_n", sampling.penalty_window},
          {"repeat_penalty", decimal_json(sampling.repeat_penalty)},
          {"presence_penalty", decimal_json(sampling.presence_penalty)},
          {"frequency_penalty", decimal_json(sampling.frequency_penalty)},
          {"dry_multiplier", decimal_json(sampling.dry.multiplier)},
          {"dry_base", decimal_json(sampling.dry.base)},
          {"dry_allowed_length", sampling.dry.allowed_length},
          {"dry_penalty_last_n", sampling.dry.window},
          {"dry_sequence_breakers", sampling.dry.breakers},
          {"xtc_probability", decimal_json(sampling.xtc_probability)},
          {"xtc_threshold", decimal_json(sampling.xtc_threshold)},
          {"reasoning_budget_tokens", job.reasoning_budget}};
}

}  // namespace

RouteAnswer get_props(const RouteRequest& request) {
  const ServedModel& model = request.model;
  const auto spelling = [&](const char* key) {
    const std::optional<Token> token = named_token(model.metadata(), key);
    return token ? model.tokenizer().spelled_piece(*token) : std::string_view();
  };
  return json_response(
      {{"default_generation_settings",
        {{"n_ctx", model.context()}, {"params", describe_defaults(model.new_job())}}},
       {"total_slots", model.plan().capacity.sequences},
       {"model_alias", model.name()},
       // The name stands for the path, which is none of a client's business.
       {"model_path", model.name()},
       {"modalities", {{"vision", model.takes_images()}, {"audio", false}}},
       {"media_marker", kMediaMarker},
       {"chat_template", model.metadata().get_or<std::string>(tokenizer_keys::kChatTemplate, "")},
       {"bos_token", spelling(tokenizer_keys::kBos)},
       {"eos_token", spelling(tokenizer_keys::kEos)},
       {"build_info", "trivet " TRIVET_VERSION}});
}

}  // namespace trivet
