#include "server/protocols/anthropic/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/history.h"
#include "server/protocols/common/chat_fields.h"
#include "server/protocols/common/content.h"
#include "server/protocols/common/tool_fields.h"
#include "server/protocols/common/unsupported.h"

namespace trivet {
namespace {

/// How the types start of the tools that agents offer unasked, and that Anthropic would run.
constexpr std::array<std::string_view, 4> kOptionalHostedTools{"web_search_", "web_fetch_", "tool_search_",
                                                               "advisor_"};

Message read_tool_result(const Json& block) {
  Message result{.role = Role::Tool, .call_id = text_under(block, {"tool_use_id"})};
  if (block.contains("content")) read_content(block["content"], result);
  // Chat templates have no place for the flag.
  if (text_under(block, {"is_error"}) == "true") result.content.insert(0, "The tool failed: ");
  return result;
}

/// The results of tools lie in a user's message. Each becomes a message of its own, before the user's text.
void read_anthropic_message(const Fields& fields, std::vector<Message>& messages) {
  Message message{read_role(fields)};
  const size_t earlier = messages.size();
  const Json* content = fields.find("content");
  if (content != nullptr && !content->is_array()) read_content(*content, message);
  for (size_t i = 0; content != nullptr && content->is_array() && i < content->size(); ++i) {
    const Json& block = (*content)[i];
    const std::string type = text_under(block, {"type"});
    if (type == "tool_use" && message.role == Role::Assistant) {
      message.calls.push_back(
          {text_under(block, {"id"}), text_under(block, {"name"}), text_under(block, {"input"})});
    } else if (type == "tool_result" && message.role == Role::User) {
      messages.push_back(read_tool_result(block));
    } else if (type == "tool_addition" || type == "tool_removal") {
      fields.item("content", i)
          .refuse("type", fmt::format("is '{}', which is not supported; change 'tools'", type));
    } else if (type != "redacted_thinking") {
      read_content_part(block, message);
    }
  }
  if (messages.size() == earlier || !message.content.empty()) messages.push_back(std::move(message));
}

std::vector<Message> read_anthropic_messages(const Fields& body) {
  std::vector<Message> messages;
  Message system{Role::System};
  if (const Json* given = body.find("system")) read_content(*given, system);
  if (!system.content.empty()) messages.push_back(std::move(system));
  if (body.list("messages").empty()) body.refuse("messages", "must have at least one message");
  for (size_t i = 0; i < body.list("messages").size(); ++i)
    read_anthropic_message(body.item("messages", i), messages);
  refuse_new_media(body, "messages", messages);
  return messages;
}

std::vector<Tool> read_anthropic_tools(const Fields& body) {
  std::vector<Tool> tools;
  for (size_t i = 0; i < body.list("tools").size(); ++i) {
    const Fields entry = body.item("tools", i);
    const std::string type = entry.text("type", "custom");
    if (std::ranges::any_of(kOptionalHostedTools,
                            [&](std::string_view start) { return type.starts_with(start); }))
      continue;
    if (type != "custom" && entry.find("input_schema") == nullptr)
      entry.refuse("type",
                   fmt::format("is '{}', which only Claude knows; give the tool an 'input_schema'", type));
    Tool& tool = tools.emplace_back(read_function_tool(entry));
    if (asks_for_something(entry, "input_examples"))
      append_paragraph(tool.description,
                       "Examples of its input: " + json_text(entry.required("input_examples")));
  }
  refuse_only_hosted_tools(body, tools);
  return tools;
}

/// As in Anthropic's API, the model reasons only if the request asks: by `thinking`, or by an effort.
void read_thinking(const Fields& body, const std::string& effort, AnthropicRequest& request) {
  request.chat.reasoning_effort = effort.empty() ? "none" : effort;
  if (!asks_for_something(body, "thinking")) return;
  const Fields thinking = body.object("thinking");
  if (thinking.text("type") == "disabled") {
    request.chat.reasoning_effort = "none";
    return;
  }
  request.reasoning_budget = thinking.integer("budget_tokens", 1, INT_MAX);
  request.chat.reasoning_effort = effort;
  Json variables = request.chat.variables.empty() ? Json::object() : parse_json(request.chat.variables);
  variables.emplace("enable_thinking", true);
  request.chat.variables = json_text(variables);
}

}  // namespace

AnthropicRequest read_anthropic_request(const Fields& body) {
  refuse_fields(body,
                R"({"container": [], "mcp_servers": [], "thread": [], "compaction": [], "resumption": []})");
  AnthropicRequest request{{.messages = read_anthropic_messages(body),
                            .offer = read_tool_choice(body, read_anthropic_tools(body)),
                            .variables = read_template_variables(body)}};
  read_answer_format(body, "output_format", request.chat);
  std::string effort;
  if (body.find("output_config") != nullptr) {
    read_answer_format(body.object("output_config"), "format", request.chat);
    effort = body.object("output_config").text("effort", "");
  }
  read_thinking(body, effort, request);
  return request;
}

}  // namespace trivet
