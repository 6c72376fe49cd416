#include "server/protocols/openai/responses/tools_request.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "chat/prompt/history.h"
#include "server/protocols/common/tool_fields.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

/// Each function of a namespace repeats its name.
constexpr size_t kLongestNamespace = 256;

/// A regular expression is enforced. A Lark grammar is only shown to the model.
Tool read_custom_tool(const Fields& entry) {
  Tool tool = read_function_tool(entry);
  Json input{{"type", "string"}, {"description", "The tool's whole input, as plain text."}};
  if (entry.find("format") != nullptr && entry.object("format").text("type") == "grammar") {
    const Fields format = entry.object("format");
    const std::string syntax = format.text("syntax");
    const std::string definition = format.text("definition");
    append_paragraph(tool.description,
                     fmt::format("The input must match this {} grammar:\n{}", syntax, definition));
    if (syntax == "regex") {
      input["pattern"] = "^(?:" + definition + ")$";
      tool.is_strict = true;
      tool.parameters_field = format.path_of("definition");
    }
  }
  tool.parameters = share_json({{"type", "object"},
                                {"properties", {{"input", std::move(input)}}},
                                {"required", Json::array({"input"})},
                                {"additionalProperties", false}});
  return tool;
}

Tool read_search_tool(const Fields& entry) {
  const Json* parameters = entry.find("parameters");
  return {.name = ResponseTools::kSearchName,
          .parameters = share_json(
              parameters != nullptr && parameters->is_object() ? *parameters : Json{{"type", "object"}}),
          .description = entry.text("description", ""),
          .parameters_field = entry.path_of("parameters")};
}

/// Tools that agents offer unasked, and that OpenAI would run. Its search for tools would have nothing to
/// find, since the model is told of all in the request's list, deferred or not.
bool is_optional_hosted_tool(const Fields& entry, std::string_view type) {
  return type.starts_with("web_search") || type == "image_generation" ||
         (type == "tool_search" && entry.text("execution", "server") == "server");
}

}  // namespace

void ResponseTools::read(const Fields& holder) {
  for (size_t i = 0; i < holder.list("tools").size(); ++i) {
    const Fields entry = holder.item("tools", i);
    const std::string type = entry.text("type", "function");
    if (type == "namespace") {
      add_namespace(entry);
    } else if (!is_optional_hosted_tool(entry, type)) {
      add(entry, "");
    }
  }
}

std::string ResponseTools::read_found(const Fields& holder) {
  const size_t known = functions_.size();
  read(holder);
  std::string text;
  for (Tool& tool : std::span(functions_).subspan(known)) {
    tool.is_deferred = true;
    append_paragraph(text, describe_found_tool(tool), "\n");
  }
  return text.empty() ? "No new tool was found." : text;
}

void ResponseTools::add_namespace(const Fields& entry) {
  const std::string name = entry.text("name");
  if (name.size() > kLongestNamespace)
    entry.refuse("name", fmt::format("is over {} bytes", kLongestNamespace));
  for (size_t i = 0; i < entry.list("tools").size(); ++i) {
    const size_t place = functions_.size();
    add(entry.item("tools", i), name);
    if (i > 0 || place == functions_.size()) continue;
    // The model reads the namespace's description once, before that of its first tool.
    std::string description = entry.text("description", "");
    append_paragraph(description, functions_.back().description);
    functions_.back().description = std::move(description);
  }
}

void ResponseTools::add(const Fields& entry, const std::string& name_space) {
  const std::string type = entry.text("type", "function");
  const Kind kind = type == "custom" ? Kind::Custom : type == "tool_search" ? Kind::Search : Kind::Function;
  if (kind == Kind::Function && type != "function")
    entry.refuse("type",
                 fmt::format("is '{}', which is not supported; describe the tool as a function", type));
  Tool tool = kind == Kind::Custom   ? read_custom_tool(entry)
              : kind == Kind::Search ? read_search_tool(entry)
                                     : read_function_tool(entry);
  const Origin origin{tool.name, name_space, kind};
  tool.name = function_name(name_space, tool.name);
  const auto [known, is_new] = origins_.emplace(tool.name, origin);
  if (is_new) return functions_.push_back(std::move(tool));
  if (known->second.name_space != name_space || known->second.kind != kind)
    entry.refuse("name", fmt::format("makes a second tool that the model would know as '{}'", tool.name));
}

ResponseTools::Origin ResponseTools::origin_of(const std::string& function) const {
  const auto found = origins_.find(function);
  return found != origins_.end() ? found->second : Origin{function};
}

std::string ResponseTools::function_name(std::string_view name_space, std::string_view name) {
  // "functions" is OpenAI's name for the default namespace.
  if (name_space.empty() || name_space == "functions") return std::string(name);
  return fmt::format("{}{}{}", name_space, name_space.ends_with('_') ? "" : "__", name);
}

std::string ResponseTools::custom_arguments(const std::string& input) {
  return verbatim_json_text({{"input", input}});
}

std::string ResponseTools::custom_input(const std::string& arguments) {
  // A lone string is the input, whatever the model has called it. Anything else is passed on as it is, for
  // the tool to tell the model what is wrong.
  const Json object = try_to_parse_json(arguments);
  const bool is_lone_string = object.is_object() && object.size() == 1 && object.front().is_string();
  return is_lone_string ? object.front().get<std::string>() : arguments;
}

}  // namespace trivet
