#include "server/protocols/ollama/request.h"

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/images.h"
#include "server/protocols/common/content.h"
#include "server/protocols/common/generation_fields.h"
#include "server/protocols/common/logprobs.h"
#include "server/protocols/common/messages.h"
#include "server/protocols/common/tool_fields.h"
#include "server/protocols/common/unsupported.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

void read_think(const Fields& body, ChatRequest& request) {
  const Json* think = body.find("think");
  if (think == nullptr) return;
  if (think->is_string()) {
    request.reasoning_effort = think->get<std::string>();
  } else if (body.flag("think", false)) {
    request.variables = R"({"enable_thinking": true})";
  } else {
    request.reasoning_effort = "none";
  }
}

void read_format(const Fields& body, ChatRequest& request) {
  const Json* format = body.find("format");
  if (format == nullptr || *format == Json("")) return;
  const bool is_any_object = *format == Json("json");
  if (!is_any_object && !format->is_object()) body.refuse("format", "must be 'json' or a JSON schema");
  request.answer_schema = share_json(is_any_object ? Json{{"type", "object"}} : *format);
  request.answer_schema_field = "format";
}

/// The images go before the message's text.
void read_images(const Fields& fields, bool is_new, Message& message) {
  if (!asks_for_something(fields, "images")) return;
  Message front;
  for (const Json& image : fields.list("images")) {
    if (!image.is_string()) fields.refuse("images", "must be a list of files in Base64");
    add_image(front, {.url = image.get<std::string>(), .new_field = is_new ? fields.path_of("images") : ""});
  }
  append_paragraph(front.content, message.content, "\n");
  message.content = std::move(front.content);
  message.images.insert(message.images.begin(), front.images.begin(), front.images.end());
}

}  // namespace

ChatRequest read_ollama_chat(const Fields& body) {
  ChatRequest request{.messages = read_messages(body), .offer = {read_function_tools(body)}};
  for (size_t i = 0; i < request.messages.size(); ++i) {
    const bool is_new = i + 1 == request.messages.size() && ends_with_new_message(request.messages);
    read_images(body.item("messages", i), is_new, request.messages[i]);
  }
  read_think(body, request);
  read_format(body, request);
  return request;
}

ChatRequest read_ollama_prompt(const Fields& body) {
  ChatRequest request;
  if (asks_for_something(body, "system")) request.messages.push_back({Role::System, body.text("system")});
  request.messages.push_back({Role::User, body.text("prompt", "")});
  read_images(body, /*is_new=*/true, request.messages.back());
  read_think(body, request);
  read_format(body, request);
  return request;
}

std::optional<KeepAlive> read_keep_alive(const Fields& body) {
  if (!asks_for_something(body, "keep_alive")) return std::nullopt;
  const Json& value = body.required("keep_alive");
  const auto duration = parse_keep_alive(value.is_string() ? value.get<std::string>() : json_text(value));
  if (!duration) body.refuse("keep_alive", "must be seconds, or a time such as '90s', '5m' or '1h30m'");
  return duration;
}

void read_ollama_options(const Fields& body, Job& job) {
  if (body.flag("logprobs", false))
    job.top_logprobs = static_cast<int>(body.integer("top_logprobs", 0, kMaxLogprobs).value_or(0));
  if (!asks_for_something(body, "options")) return;
  // Those that say how to load the model, such as num_ctx, are left to the server's flags.
  const Fields options = body.object("options");
  refuse_unsupported_fields(options);
  read_sampling(options, *job.tokenizer, job.sampling);
  job.stop_strings = read_stop_strings(options, "stop");
  if (const std::optional<int64_t> most = options.integer("num_predict", -2, INT64_MAX))
    job.max_tokens = *most > 0 ? static_cast<int>(std::min<int64_t>(*most, INT_MAX)) : -1;
}

}  // namespace trivet
