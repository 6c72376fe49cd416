#include "chat/prompt/past_arguments.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/client_json.h"

namespace trivet {

std::string arguments_object(std::string_view arguments) {
  if (arguments.find_first_not_of(" \t\r\n") == std::string_view::npos) return "{}";
  const std::string text = mend_json_text(arguments);
  SharedJson value;
  try {
    value = parse_client_json(text);
  } catch (const Error&) {
    return R"({"arguments": )" + json_text(arguments) + "}";
  }
  // The text itself goes on, as it has every digit of its numbers.
  if (value->is_object()) return text;
  if (value->is_string()) return arguments_object(value->get_ref<const std::string&>());
  return value->is_null() ? "{}" : R"({"arguments": )" + text + "}";
}

}  // namespace trivet
