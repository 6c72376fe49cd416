#include "server/protocols/anthropic/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/history.h"
#include "server/protocols/anthropic/messages_request.h"
#include "server/protocols/common/chat_fields.h"
#include "server/protocols/common/tool_fields.h"
#include "server/protocols/common/unsupported.h"

namespace trivet {
namespace {

/// How the types start of the tools that agents offer unasked, and that Anthropic would run.
constexpr std::array<std::string_view, 4> kOptionalHostedTools{"web_search_", "web_fetch_", "tool_search_",
                                                               "advisor_"};

std::vector<Tool> read_anthropic_tools(const Fields& body) {
  std::vector<Tool> tools;
  bool lacks_search = false;
  for (size_t i = 0; i < body.list("tools").size(); ++i) {
    const Fields entry = body.item("tools", i);
    const std::string type = entry.text("type", "custom");
    lacks_search = lacks_search || type.starts_with("tool_search_");
    if (std::ranges::any_of(kOptionalHostedTools,
                            [&](std::string_view start) { return type.starts_with(start); }))
      continue;
    if (type != "custom" && entry.find("input_schema") == nullptr)
      entry.refuse("type",
                   fmt::format("is '{}', which only Claude knows; give the tool an 'input_schema'", type));
    Tool& tool = tools.emplace_back(read_function_tool(entry));
    tool.is_deferred = entry.flag("defer_loading", false);
    if (asks_for_something(entry, "input_examples"))
      append_paragraph(tool.description,
                       "Examples of its input: " + json_text(entry.required("input_examples")));
  }
  // The model could never find the tools that Anthropic's own search was to bring up.
  for (Tool& tool : tools) tool.is_deferred = tool.is_deferred && !lacks_search;
  refuse_only_hosted_tools(body, tools);
  return tools;
}

/// A system message within the conversation may change the effort from there on.
std::string read_anthropic_effort(const Fields& body) {
  std::string effort;
  const auto read = [&](const Fields& holder) {
    if (holder.find("output_config") != nullptr)
      effort = holder.object("output_config").text("effort", effort);
  };
  read(body);
  for (size_t i = 0; i < body.list("messages").size(); ++i) read(body.item("messages", i));
  return effort;
}

/// As in Anthropic's API, the model reasons only if the request asks: by `thinking`, or by an effort.
void read_thinking(const Fields& body, AnthropicRequest& request) {
  const std::string effort = read_anthropic_effort(body);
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
  refuse_chat_completion_fields(body);
  std::vector<Tool> tools = read_anthropic_tools(body);
  AnthropicRequest request{
      {.messages = read_anthropic_messages(body, tools), .variables = read_template_variables(body)}};
  request.chat.offer = read_tool_choice(body, std::move(tools));
  read_answer_format(body, "output_format", request.chat);
  if (body.find("output_config") != nullptr)
    read_answer_format(body.object("output_config"), "format", request.chat);
  read_thinking(body, request);
  return request;
}

}  // namespace trivet
