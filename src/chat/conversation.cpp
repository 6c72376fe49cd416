#include "chat/conversation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

namespace trivet {
namespace {

Json message_of(const Message& message) {
  constexpr std::array kRoles{"system", "user", "assistant", "tool"};
  Json result{{"role", kRoles[static_cast<size_t>(message.role)]}, {"content", message.content}};
  if (!message.name.empty()) result["name"] = message.name;
  if (message.role == Role::Tool) result["tool_call_id"] = message.call_id;
  if (!message.reasoning.empty()) result["reasoning_content"] = message.reasoning;
  for (const PastCall& call : message.calls) {
    Json arguments = call.arguments.empty() ? Json::object() : try_to_parse_json(call.arguments);
    if (!arguments.is_object()) arguments = {{"arguments", call.arguments}};
    result["tool_calls"].push_back({{"id", call.id},
                                    {"type", "function"},
                                    {"function", {{"name", call.name}, {"arguments", arguments}}}});
  }
  return result;
}

void append_paragraph(Json& message, const std::string& text, std::string_view gap = "\n\n") {
  auto& content = message["content"].get_ref<std::string&>();
  content.append(content.empty() ? "" : gap).append(text);
}

/// A system message in mid-chat becomes the user's, where it keeps its place and the cached prefix stays
/// valid.
Json with_merged_turns(Json messages) {
  Json merged = Json::array();
  for (Json& message : messages) {
    if (message["role"] == "system" && !merged.empty() && merged.back()["role"] != "system")
      message["role"] = "user";
    const bool may_merge = message["role"] == "system" || message["role"] == "user";
    if (may_merge && !merged.empty() && merged.back()["role"] == message["role"]) {
      append_paragraph(merged.back(), message["content"]);
    } else {
      merged.push_back(std::move(message));
    }
  }
  return merged;
}

Json with_tools_as_text(Json messages, const Json& tools) {
  for (Json& message : messages) {
    for (const Json& call : message.value("tool_calls", Json::array())) {
      append_paragraph(
          message, fmt::format("{}\n{}\n{}", kCallTags.open, json_text(call["function"]), kCallTags.close),
          "\n");
    }
    message.erase("tool_calls");
    if (message["role"] == "tool") {
      message = {{"role", "user"},
                 {"content", "The tool answered: " + message["content"].get<std::string>()}};
    }
  }
  if (tools.empty()) return messages;
  std::string offer = "These tools are at your disposal:\n";
  for (const Json& tool : tools) offer += json_text(tool["function"]) + "\n";
  offer +=
      fmt::format("To use one, write {}{{\"name\": NAME, \"arguments\": OBJECT}}{} and wait for its answer.",
                  kCallTags.open, kCallTags.close);
  messages.insert(messages.begin(), Json{{"role", "system"}, {"content", offer}});
  return messages;
}

/// Each call becomes a message of its own, followed by its result.
Json with_single_calls(const Json& messages, bool is_harmony) {
  Json result = Json::array();
  for (auto next = messages.begin(); next != messages.end();) {
    Json message = *next++;
    if (!message.contains("tool_calls")) {
      result.push_back(std::move(message));
      continue;
    }
    // Harmony has one place for what is said before a call.
    if (is_harmony && message.contains("reasoning_content"))
      message["content"] = message["reasoning_content"];
    const auto end =
        std::find_if(next, messages.end(), [](const Json& later) { return later["role"] != "tool"; });
    std::vector<Json> answers(next, end);
    // Of answers with one id, the first comes first.
    std::multimap<std::string, Json*> unclaimed;
    for (Json& answer : answers) unclaimed.emplace(answer["tool_call_id"].get<std::string>(), &answer);
    for (const Json& call : message["tool_calls"]) {
      result.push_back({{"role", "assistant"},
                        {"content", std::exchange(message["content"], "")},
                        {"tool_calls", Json::array({call})}});
      const auto& id = call["id"].get_ref<const std::string&>();
      const auto answer = unclaimed.lower_bound(id);
      if (answer == unclaimed.end() || answer->first != id) continue;
      result.push_back(std::exchange(*answer->second, nullptr));
      unclaimed.erase(answer);
    }
    for (Json& answer : answers) {
      if (!answer.is_null()) result.push_back(std::move(answer));
    }
    next = end;
  }
  return result;
}

}  // namespace

Json messages_for_template(const std::vector<Message>& history, const Json& tools, const Dialect& dialect) {
  Json messages = Json::array();
  for (const Message& message : history) messages.push_back(message_of(message));
  if (!dialect.lists_tools()) messages = with_tools_as_text(std::move(messages), tools);
  if (dialect.has_one_call_per_message()) messages = with_single_calls(messages, dialect.is_harmony());
  return with_merged_turns(std::move(messages));
}

}  // namespace trivet
