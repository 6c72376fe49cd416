#include "chat/reading/call_parser.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/dialects/harmony.h"
#include "chat/reading/literal_reader.h"

namespace trivet {

std::string_view bare_name(std::string_view written) {
  const std::string_view name = without_space(written);
  const bool is_quoted = name.size() > 1 && is_among(name.front(), "\"'") && name.back() == name.front();
  return is_quoted ? name.substr(1, name.size() - 2) : name;
}

bool CallParser::set_name(std::string_view written) {
  std::string_view name = bare_name(written);
  if (!context_.tools->has(name) && name.starts_with(harmony::kFunctions))
    name.remove_prefix(harmony::kFunctions.size());
  // A call of a tool that does not exist is still a call, and the client tells the model so.
  const bool is_word = !name.empty() && std::ranges::all_of(name, [](unsigned char byte) {
    return std::isalnum(byte) != 0 || is_among(byte, "_-.:/");
  });
  if (context_.tools->has(name) || (context_.is_announced && is_word)) name_ = name;
  return !name_.empty();
}

bool CallParser::set_arguments(std::string json) {
  if (json.starts_with('"')) {
    const auto text = Json::parse(json).get<std::string>();
    json = without_space(text).empty() ? "null" : literal_as_json(text).value_or("");
  }
  if (json == "null") json = "{}";
  if (!json.starts_with('{')) return false;
  json.pop_back();
  arguments_ = std::move(json);
  return true;
}

void CallParser::add_key(std::string_view key) {
  if (arguments_.empty()) arguments_ = "{";
  arguments_.append(arguments_.size() > 1 ? "," : "").append(json_string(key)).append(":");
}

}  // namespace trivet
