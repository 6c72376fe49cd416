#include "server/protocols/openai_chat_request.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace trivet {
namespace {

std::string read_content(const Fields& message) {
  const Json* content = message.find("content");
  if (content == nullptr || !content->is_array()) return message.text("content", message.text("refusal", ""));
  std::string text;
  for (size_t i = 0; i < content->size(); ++i) {
    const Fields part = message.item("content", i);
    const std::string type = part.text("type");
    if (type != "text" && type != "refusal")
      part.refuse("type", fmt::format("is '{}', but only text is supported", type));
    text += (i > 0 ? "\n" : "") + part.text(type);
  }
  return text;
}

PastCall read_call(const Fields& call) {
  const Fields function = call.object("function");
  const Json* given = function.find("arguments");
  return {call.text("id", ""), function.text("name"),
          given == nullptr || given->is_string() ? function.text("arguments", "") : json_text(*given)};
}

Role read_role(const Fields& message) {
  const std::string role = message.text("role");
  if (role == "system" || role == "developer") return Role::System;
  if (role == "user") return Role::User;
  if (role == "assistant") return Role::Assistant;
  if (role != "tool") message.refuse("role", "must be system, developer, user, assistant or tool");
  return Role::Tool;
}

Message read_message(const Fields& fields) {
  Message message{read_role(fields), read_content(fields), fields.text("name", "")};
  if (message.role == Role::Tool) message.call_id = fields.text("tool_call_id", "");
  if (message.role != Role::Assistant) return message;
  message.reasoning = fields.text("reasoning_content", fields.text("reasoning", ""));
  for (size_t i = 0; i < fields.list("tool_calls").size(); ++i)
    message.calls.push_back(read_call(fields.item("tool_calls", i)));
  return message;
}

Tool read_tool(const Fields& entry) {
  if (entry.text("type", "function") != "function") entry.refuse("type", "must be 'function'");
  const Fields function = entry.object("function");
  const std::string name = function.text("name");
  if (name.empty() || name.find_first_of(" \t\r\n\"\\<>") != std::string::npos)
    function.refuse("name", "must be a word, without spaces, quotes or angle brackets");
  const Json* parameters = function.find("parameters");
  if (parameters != nullptr && !parameters->is_object())
    function.refuse("parameters", "must be a JSON schema");
  const Json none{{"type", "object"}, {"properties", Json::object()}};
  return {name, std::make_shared<const Json>(parameters != nullptr ? *parameters : none),
          function.flag("strict", false), function.text("description", "")};
}

ToolOffer read_tool_offer(const Fields& body) {
  ToolOffer offer{.allows_several = body.flag("parallel_tool_calls", true)};
  for (size_t i = 0; i < body.list("tools").size(); ++i)
    offer.tools.push_back(read_tool(body.item("tools", i)));

  const Json* choice = body.find("tool_choice");
  if (choice == nullptr || *choice == "auto") return offer;
  if (*choice == "none") return {};
  if (choice->is_object()) {
    offer.chosen = body.object("tool_choice").object("function").text("name");
    if (offer.find(offer.chosen) == nullptr)
      body.refuse("tool_choice", "names a function that is not among the tools");
    offer.allows_several = false;
  } else if (*choice != "required") {
    body.refuse("tool_choice", "must be 'none', 'auto', 'required' or a function");
  }
  if (offer.tools.empty()) body.refuse("tool_choice", "asks for a call, but there are no tools");
  offer.must_call = true;
  return offer;
}

const Json* find_answer_schema(const Fields& body) {
  static const Json kAnyObject{{"type", "object"}};
  if (body.find("response_format") == nullptr) return nullptr;
  const Fields format = body.object("response_format");
  const std::string type = format.text("type");
  if (type == "text") return nullptr;
  // llama-server takes a schema here too.
  if (format.find("schema") != nullptr) return format.find("schema");
  if (type == "json_object") return &kAnyObject;
  if (type != "json_schema") format.refuse("type", "must be text, json_object or json_schema");
  return &format.object("json_schema").required("schema");
}

}  // namespace

ChatRequest read_openai_chat(const Fields& body) {
  ChatRequest request{.offer = read_tool_offer(body), .reasoning_effort = body.text("reasoning_effort", "")};
  for (size_t i = 0; i < body.list("messages").size(); ++i)
    request.messages.push_back(read_message(body.item("messages", i)));
  if (request.messages.empty()) body.refuse("messages", "must have at least one message");
  if (const Json* schema = find_answer_schema(body))
    request.answer_schema = std::make_shared<const Json>(*schema);
  if (const Json* variables = body.find("chat_template_kwargs")) {
    if (!variables->is_object()) body.refuse("chat_template_kwargs", "must be a JSON object");
    request.variables = json_text(*variables);
  }
  return request;
}

}  // namespace trivet
