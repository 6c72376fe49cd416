#include "chat/prompt/tool_list.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/plain_schema.h"
#include "text/jinja/dict.h"
#include "text/jinja/json_reader.h"

namespace trivet {
namespace {

jinja::Value function_value(const Tool& tool, Fixups fixups) {
  std::string description = tool.description;
  std::string schema = json_text(*tool.parameters);
  if (fixups.has(Fixup::SchemasAsText)) {
    description += " Its arguments follow this JSON schema: " +
                   std::exchange(schema, R"({"type": "object", "properties": {}, "required": []})");
  }
  jinja::Value parameters = explicit_parameters(jinja::from_json(schema));
  if (fixups.has(Fixup::InlineReferences) || fixups.has(Fixup::PlainSchemas))
    parameters = inline_references(parameters);
  if (fixups.has(Fixup::PlainSchemas)) parameters = plain_parameters(parameters);

  jinja::Dict function;
  function.set("name", jinja::input_text(tool.name));
  function.set("description", jinja::input_text(description));
  function.set("parameters", std::move(parameters));
  return function;
}

}  // namespace

jinja::Value tool_values(std::span<const Tool> tools, Fixups fixups) {
  jinja::List values;
  for (const Tool& tool : tools) {
    jinja::Dict entries;
    entries.set("type", jinja::Value("function"));
    entries.set("function", function_value(tool, fixups));
    values.emplace_back(std::move(entries));
  }
  return values;
}

std::string describe_tools(std::span<const Tool> tools, const Dialect& dialect) {
  std::string text = "These tools are at your disposal:\n";
  for (const Tool& tool : tools) {
    text += fmt::format("{{\"name\":{},\"description\":{},\"parameters\":{}}}\n", json_text(tool.name),
                        json_text(tool.description), json_text(*tool.parameters));
  }
  const ToolCall example{"NAME", R"({"PARAMETER": "VALUE"})"};
  return text +
         fmt::format("To use one, write {} and wait for its answer.", dialect.write_calls({&example, 1}));
}

}  // namespace trivet
