#include "text/grammar/json/values.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/work_budget.h"

namespace trivet {
namespace {

void append_canonical(const Json& value, std::string& text) {
  spend(4);
  if (value.is_object()) {
    std::map<std::string_view, const Json*> sorted;
    for (auto member = value.begin(); member != value.end(); ++member) sorted.emplace(member.key(), &*member);
    text += '{';
    for (const auto& [name, member] : sorted) {
      append_canonical(Json(name), text);
      text += ':';
      append_canonical(*member, text);
      text += ',';
    }
    text += '}';
  } else if (value.is_array()) {
    text += '[';
    for (const Json& item : value) {
      append_canonical(item, text);
      text += ',';
    }
    text += ']';
  } else if (value.is_number_float() && type_of(value) == JsonType::Integer) {
    text += fmt::format("{:.0f}", value.get<double>() + 0.0);  // The sum turns -0 into 0.
  } else {
    const std::string scalar = json_text(value);
    spend_on_characters(scalar.size());
    text += scalar;
  }
}

}  // namespace

JsonType type_of(const Json& value) {
  if (value.is_number()) {
    const auto number = value.get<double>();
    return number == std::floor(number) ? JsonType::Integer : JsonType::Fraction;
  }
  if (value.is_string()) return JsonType::String;
  if (value.is_array()) return JsonType::Array;
  if (value.is_object()) return JsonType::Object;
  return value.is_boolean() ? JsonType::Boolean : JsonType::Null;
}

std::string canonical_text(const Json& value) {
  std::string text;
  append_canonical(value, text);
  return text;
}

}  // namespace trivet
