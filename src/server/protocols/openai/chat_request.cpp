#include "server/protocols/openai/chat_request.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/openai/messages.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

/// For a tool without parameters, clients write nothing, true, "", [] or {}. Some put the schema in a string.
SharedJson read_parameters(const Fields& function, const char* key) {
  static const SharedJson kNone = share_json({{"type", "object"}, {"properties", Json::object()}});
  const Json* given = function.find(key);
  if (given == nullptr || given->empty() || given->is_boolean() || *given == Json("")) return kNone;
  SharedJson schema = share_json(given->is_string() ? try_to_parse_json(given->get<std::string>()) : *given);
  if (!schema->is_object()) function.refuse(key, "must be a JSON schema");
  return schema;
}

/// Some clients leave out the member "function", and put its members in the entry itself.
Tool read_tool(const Fields& entry) {
  const Fields function = entry.find("function") != nullptr ? entry.object("function") : entry;
  const char* const key = function.find("input_schema") != nullptr ? "input_schema" : "parameters";
  const Json* description = function.find("description");
  Tool tool{.name = function.text("name"),
            .parameters = read_parameters(function, key),
            .is_strict = function.flag("strict", false),
            .parameters_field = function.path_of(key)};
  if (tool.name.empty()) function.refuse("name", "is empty");
  if (description != nullptr)
    tool.description = description->is_string() ? description->get<std::string>() : json_text(*description);
  return tool;
}

std::vector<Tool> read_tools(const Fields& body) {
  std::vector<Tool> tools;
  for (size_t i = 0; i < body.list("tools").size(); ++i) {
    if (body.list("tools")[i].is_null()) continue;
    const Fields entry = body.item("tools", i);
    const std::string type = entry.text("type", "function");
    if (type == "function" || entry.find("function") != nullptr) {
      tools.push_back(read_tool(entry));
    } else if (type == "custom") {
      entry.refuse("type", "must be 'function'");
    }
    // The rest, such as web search, would run on the server. The model is not told of them.
  }
  return tools;
}

ToolOffer read_tool_offer(const Fields& body) {
  ToolOffer offer{.tools = read_tools(body), .allows_several = body.flag("parallel_tool_calls", true)};
  const Json* choice = body.find("tool_choice");
  if (choice == nullptr || is_empty_container(*choice)) return offer;
  const Fields named = choice->is_object() ? body.object("tool_choice") : body;
  if (named.find("allowed_tools") != nullptr)
    named.refuse("allowed_tools", "is not supported; leave the others out of 'tools'");
  const std::string mode = choice->is_object() ? named.text("type", "function") : body.text("tool_choice");
  if (mode == "auto" || mode.empty()) return offer;
  if (mode == "none") return {};
  if (mode == "function" && choice->is_object()) {
    offer.chosen = (named.find("function") != nullptr ? named.object("function") : named).text("name");
    if (offer.find(offer.chosen) == nullptr)
      body.refuse("tool_choice", "names a function that is not among the tools");
    offer.allows_several = false;
  } else if (mode != "required" && mode != "any") {
    body.refuse("tool_choice", "must be 'none', 'auto', 'required' or a function");
  }
  if (offer.tools.empty()) body.refuse("tool_choice", "asks for a call, but there are no tools");
  offer.must_call = true;
  return offer;
}

void read_answer_schema(const Fields& body, ChatRequest& request) {
  const Json* given = body.find("response_format");
  if (given == nullptr || is_empty_container(*given)) return;
  const Fields format = body.object("response_format");
  const std::string type = format.text("type");
  if (type == "text") return;
  if (type != "json_object" && type != "json_schema")
    format.refuse("type", "must be text, json_object or json_schema");
  // llama-server takes a schema right here too.
  const Fields holder =
      type == "json_schema" && format.find("schema") == nullptr ? format.object("json_schema") : format;
  const bool is_any_object = type == "json_object" && holder.find("schema") == nullptr;
  request.answer_schema = share_json(is_any_object ? Json{{"type", "object"}} : holder.required("schema"));
  request.answer_schema_field = holder.path_of("schema");
}

/// A last assistant message is continued, as in llama-server, unless one of vLLM's two flags says otherwise.
PromptEnd read_prompt_end(const Fields& body, const Message& last) {
  const bool is_open = last.role == Role::Assistant && last.calls.empty();
  const bool opens_turn = body.flag("add_generation_prompt", !is_open);
  if (!is_open && !opens_turn)
    body.refuse("add_generation_prompt",
                "can be false only if the last message is the assistant's, without calls");
  return body.flag("continue_final_message", !opens_turn) ? PromptEnd::ContinueLast : PromptEnd::NewReply;
}

}  // namespace

ChatRequest read_openai_chat(const Fields& body) {
  ChatRequest request{.messages = read_openai_messages(body),
                      .offer = read_tool_offer(body),
                      .reasoning_effort = body.text("reasoning_effort", "")};
  read_answer_schema(body, request);
  if (const Json* variables = body.find("chat_template_kwargs");
      variables != nullptr && !is_empty_container(*variables)) {
    if (!variables->is_object()) body.refuse("chat_template_kwargs", "must be a JSON object");
    request.variables = json_text(*variables);
  }
  request.end = read_prompt_end(body, request.messages.back());
  return request;
}

}  // namespace trivet
