#include "server/protocols/common/chat_fields.h"

#include <nlohmann/json.hpp>

#include "text/json/client_json.h"

namespace trivet {

void read_answer_format(const Fields& parent, std::string_view key, ChatRequest& request) {
  const Json* given = parent.find(key);
  if (given == nullptr || is_empty_container(*given)) return;
  const Fields format = parent.object(key);
  const std::string type = format.text("type");
  if (type == "text") return;
  if (type != "json_object" && type != "json_schema")
    format.refuse("type", "must be text, json_object or json_schema");
  // Only chat completions put the schema one level down.
  const bool is_nested = type == "json_schema" && format.find("schema") == nullptr;
  const Fields holder =
      is_nested && format.find("json_schema") != nullptr ? format.object("json_schema") : format;
  const bool is_any_object = type == "json_object" && holder.find("schema") == nullptr;
  request.answer_schema = share_json(is_any_object ? Json{{"type", "object"}} : holder.required("schema"));
  request.answer_schema_field = holder.path_of("schema");
}

std::string read_template_variables(const Fields& body) {
  const Json* variables = body.find("chat_template_kwargs");
  if (variables == nullptr || is_empty_container(*variables)) return "";
  if (!variables->is_object()) body.refuse("chat_template_kwargs", "must be a JSON object");
  return json_text(*variables);
}

}  // namespace trivet
