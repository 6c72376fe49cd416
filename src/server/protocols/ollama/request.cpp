#include "server/protocols/ollama/request.h"

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "chat/prompt/history.h"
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

/// As in `refuse_new_media`, images that the user has just attached are refused, and others become a note.
void read_images(const Fields& body, std::vector<Message>& messages) {
  for (size_t i = 0; i < messages.size(); ++i) {
    const Fields fields = body.item("messages", i);
    if (!asks_for_something(fields, "images")) continue;
    const bool follows_tool = i > 0 && messages[i - 1].role == Role::Tool;
    if (i + 1 == messages.size() && messages[i].role == Role::User && !follows_tool)
      fields.refuse("images", "cannot be read: only text is supported");
    append_paragraph(messages[i].content, media_note("image"), "\n");
  }
}

}  // namespace

ChatRequest read_ollama_chat(const Fields& body) {
  ChatRequest request{.messages = read_messages(body), .offer = {read_function_tools(body)}};
  read_images(body, request.messages);
  read_think(body, request);
  read_format(body, request);
  return request;
}

ChatRequest read_ollama_prompt(const Fields& body) {
  ChatRequest request;
  if (asks_for_something(body, "system")) request.messages.push_back({Role::System, body.text("system")});
  request.messages.push_back({Role::User, body.text("prompt")});
  read_think(body, request);
  read_format(body, request);
  return request;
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
