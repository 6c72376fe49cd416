#include "chat/call_parser.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "text/grammar/json/values.h"
#include "text/grammar/schema/schema.h"

namespace trivet {
namespace {

/// Reads a text from its front. After a step that fails, nothing more succeeds.
class CallCursor {
 public:
  explicit CallCursor(std::string_view text) : rest_(text) {}

  bool is_at_end() const {
    return !has_failed_ && rest_.find_first_not_of(kWhiteSpace) == std::string_view::npos;
  }
  void expect(std::string_view tag) { has_failed_ = !skip(tag); }

  bool skip(std::string_view tag) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kWhiteSpace), rest_.size()));
    if (has_failed_ || !rest_.starts_with(tag)) return false;
    rest_.remove_prefix(tag.size());
    return true;
  }

  std::string take_until(std::string_view tag) {
    const size_t end = rest_.find(tag);
    has_failed_ = has_failed_ || end == std::string_view::npos;
    if (has_failed_) return "";
    return std::string(std::exchange(rest_, rest_.substr(end + tag.size())).substr(0, end));
  }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

JsonTypes types_of_parameter(const Tool* tool, const std::string& name) {
  return tool != nullptr ? Schema(*tool->parameters, "").member_types(name) : JsonTypes::all();
}

/// XML does not say whether 42 is a number or a text, so the tool's schema does.
Json xml_value(std::string text, JsonTypes types) {
  if (text.starts_with('\n')) text.erase(0, 1);
  if (text.ends_with('\n')) text.pop_back();
  if (types == JsonTypes{JsonType::String}) return text;
  // The template writes earlier calls with Python's spellings, and the model follows it.
  const std::map<std::string, Json> python{{"True", true}, {"False", false}, {"None", nullptr}};
  const Json value = python.contains(text) ? python.at(text) : try_to_parse_json(text);
  const bool suits = !value.is_discarded() && (types.has(type_of(value)) || !types.has(JsonType::String));
  return suits ? value : Json(text);
}

ToolCall xml_call(CallCursor& cursor, const ToolOffer& offer) {
  const std::string name = cursor.take_until(">");
  Json arguments = Json::object();
  while (cursor.skip(kXmlParameter.open)) {
    const std::string key = cursor.take_until(">");
    arguments[key] =
        xml_value(cursor.take_until(kXmlParameter.close), types_of_parameter(offer.find(name), key));
  }
  cursor.expect(kXmlFunction.close);
  return {name, json_text(arguments)};
}

ToolCall dsml_call(CallCursor& cursor) {
  const std::string name = cursor.take_until("\">");
  Json arguments = Json::object();
  while (cursor.skip(kDsmlParameter.open)) {
    const std::string key = cursor.take_until("\"");
    const bool is_json = cursor.take_until(">").find("false") != std::string::npos;
    const std::string text = cursor.take_until(kDsmlParameter.close);
    const Json value = is_json ? try_to_parse_json(text) : Json(text);
    arguments[key] = value.is_discarded() ? Json(text) : value;
  }
  cursor.expect(kDsmlFunction.close);
  return {name, json_text(arguments)};
}

std::vector<ToolCall> json_call(std::string_view text) {
  const Json call = try_to_parse_json(text);
  if (!call.is_object() || !call.contains("name") || !call["name"].is_string()) return {};
  Json arguments = call.value("arguments", call.value("parameters", Json::object()));
  if (arguments.is_string()) arguments = try_to_parse_json(arguments.get<std::string>());
  if (!arguments.is_object()) return {};
  return {ToolCall{call["name"], json_text(arguments)}};
}

}  // namespace

std::vector<ToolCall> parse_calls(std::string_view text, CallSyntax syntax, const ToolOffer& offer) {
  if (syntax != CallSyntax::TaggedXml && syntax != CallSyntax::Dsml) {
    std::vector<ToolCall> calls = json_call(text);
    // Without tags, only the name tells a call from an answer in JSON.
    if (syntax == CallSyntax::BareJson && !calls.empty() && offer.find(calls[0].name) == nullptr) return {};
    return calls;
  }
  const bool is_xml = syntax == CallSyntax::TaggedXml;
  CallCursor cursor(text);
  std::vector<ToolCall> calls;
  while (cursor.skip(is_xml ? kXmlFunction.open : kDsmlFunction.open))
    calls.push_back(is_xml ? xml_call(cursor, offer) : dsml_call(cursor));
  return cursor.is_at_end() ? calls : std::vector<ToolCall>();
}

}  // namespace trivet
