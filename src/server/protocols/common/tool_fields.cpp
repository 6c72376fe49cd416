#include "server/protocols/common/tool_fields.h"

#include <nlohmann/json.hpp>
#include <utility>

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

}  // namespace

Tool read_function_tool(const Fields& entry) {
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

std::vector<Tool> read_function_tools(const Fields& body) {
  std::vector<Tool> tools;
  for (size_t i = 0; i < body.list("tools").size(); ++i) {
    if (body.list("tools")[i].is_null()) continue;
    const Fields entry = body.item("tools", i);
    const std::string type = entry.text("type", "function");
    if (type == "function" || entry.find("function") != nullptr) {
      tools.push_back(read_function_tool(entry));
    } else if (type == "custom") {
      entry.refuse("type", "must be 'function'; /v1/responses takes custom tools");
    }
  }
  return tools;
}

void refuse_only_hosted_tools(const Fields& body, const std::vector<Tool>& tools) {
  if (tools.empty() && !body.list("tools").empty())
    body.refuse("tools", "holds no tool that the client runs, and this server runs none, such as web search");
}

std::string describe_found_tool(const Tool& tool) {
  return "You can now call this tool: " +
         json_text(
             {{"name", tool.name}, {"description", tool.description}, {"parameters", *tool.parameters}});
}

ToolOffer read_tool_choice(const Fields& body, std::vector<Tool> tools) {
  ToolOffer offer{.tools = std::move(tools), .allows_several = body.flag("parallel_tool_calls", true)};
  const Json* choice = body.find("tool_choice");
  if (choice == nullptr || is_empty_container(*choice)) return offer;
  const Fields named = choice->is_object() ? body.object("tool_choice") : body;
  if (named.find("allowed_tools") != nullptr)
    named.refuse("allowed_tools", "is not supported; leave the others out of 'tools'");
  if (named.flag("disable_parallel_tool_use", false)) offer.allows_several = false;
  const std::string mode = choice->is_object() ? named.text("type", "function") : body.text("tool_choice");
  if (mode == "auto" || mode.empty()) return offer;
  if (mode == "none") return {};
  if (choice->is_object() && (mode == "function" || mode == "custom" || mode == "tool")) {
    offer.chosen = (named.find("function") != nullptr ? named.object("function") : named).text("name");
    if (offer.find(offer.chosen) == nullptr)
      body.refuse("tool_choice", "names a function that is not among the tools");
    offer.allows_several = false;
  } else if (mode != "required" && mode != "any") {
    body.refuse("tool_choice", "must be 'none', 'auto', 'required', 'any' or one of the tools");
  }
  if (offer.tools.empty()) body.refuse("tool_choice", "asks for a call, but there are no tools");
  offer.must_call = true;
  return offer;
}

}  // namespace trivet
