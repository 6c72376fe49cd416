#include "chat/prompt/past_arguments.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

std::string decoded_arguments(std::string_view arguments, int decodings_left) {
  if (arguments.find_first_not_of(" \t\r\n") == std::string_view::npos) return "{}";
  const std::string text = sanitize_json_text(arguments);
  SharedJson value;
  try {
    value = parse_client_json(text);
  } catch (const Error&) {
    return R"({"arguments": )" + json_text(arguments) + "}";
  }
  // Return the original text, which keeps every digit of its numbers.
  if (value->is_object()) return text;
  if (value->is_string() && decodings_left > 0)
    return decoded_arguments(value->get_ref<const std::string&>(), decodings_left - 1);
  return value->is_null() ? "{}" : R"({"arguments": )" + text + "}";
}

}  // namespace

std::string arguments_object(std::string_view arguments) {
  return decoded_arguments(arguments, /*decodings_left=*/3);
}

}  // namespace trivet
