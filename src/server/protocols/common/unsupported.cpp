#include "server/protocols/common/unsupported.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace trivet {
namespace {

constexpr std::string_view kUnsupported = R"({
  // OpenAI's
  "audio": [], "function_call": ["none", "auto"], "functions": [], "modalities": [["text"]], "moderation": [],
  "verbosity": ["medium"],
  // llama-server's
  "dynatemp_range": [0], "grammar": [], "json_schema": [], "lora": [], "mirostat": [0],
  "post_sampling_probs": [false], "reasoning_budget_message": [], "top_n_sigma": [-1, 0], "typical_p": [1],
  // vLLM's
  "allowed_token_ids": [], "bad_words": [], "chat_template": [],
  "guided_choice": [], "guided_grammar": [], "guided_json": [],
  "guided_regex": [], "include_stop_str_in_output": [false], "min_tokens": [0], "prompt_logprobs": [],
  "skip_special_tokens": [true], "stop_token_ids": [], "structured_outputs": [], "truncate_prompt_tokens": [],
  "use_beam_search": [false]
})";

}  // namespace

bool asks_for_something(const Fields& object, std::string_view key) {
  const Json* value = object.find(key);
  return value != nullptr && !value->empty() && *value != Json("");
}

void refuse_fields(const Fields& object, std::string_view table, std::string_view reason) {
  const Json fields = Json::parse(table, nullptr, true, /*ignore_comments=*/true);
  for (const auto& [key, neutral] : fields.items()) {
    if (asks_for_something(object, key) &&
        std::count(neutral.begin(), neutral.end(), object.required(key)) == 0)
      object.refuse(key, reason);
  }
}

void refuse_unsupported_fields(const Fields& request) {
  refuse_fields(request, kUnsupported);
  // Here an empty object turns the search on.
  if (request.find("web_search_options") != nullptr) request.refuse("web_search_options", "is not supported");
}

void refuse_chat_completion_fields(const Fields& request) {
  refuse_fields(request, R"({"n": [1], "reasoning_effort": [], "response_format": [], "top_logprobs": [0]})",
                "needs /v1/chat/completions");
}

void refuse_chat_fields(const Fields& request) {
  refuse_fields(request, R"({"response_format": [], "tools": [], "top_logprobs": [0]})",
                "needs /v1/chat/completions");
}

}  // namespace trivet
