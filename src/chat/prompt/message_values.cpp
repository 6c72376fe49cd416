#include "chat/prompt/message_values.h"

#include <array>
#include <utility>

#include "chat/prompt/past_arguments.h"
#include "text/jinja/dict.h"
#include "text/jinja/json_reader.h"

namespace trivet {
namespace {

/// {"type": TYPE, TYPE: value}
jinja::Value typed_value(const char* type, jinja::Value value, jinja::Dict entries = {}) {
  entries.set("type", jinja::Value(type));
  entries.set(type, std::move(value));
  return entries;
}

jinja::Value call_value(const PastCall& call, Fixups fixups) {
  const std::string arguments = arguments_object(call.arguments);
  jinja::Dict function;
  function.set("name", jinja::input_text(call.name));
  function.set("arguments", fixups.has(Fixup::ArgumentsAsString) ? jinja::input_text(arguments)
                                                                 : jinja::from_json(arguments));
  jinja::Dict entries;
  entries.set("id", jinja::input_text(call.id));
  return typed_value("function", std::move(function), std::move(entries));
}

jinja::Value content_value(const Message& message, Fixups fixups) {
  const bool has_reasoning_part = !message.reasoning.empty() && fixups.has(Fixup::ReasoningAsPart);
  if (message.content.empty() && !message.calls.empty() && !has_reasoning_part &&
      fixups.has(Fixup::NullContent))
    return jinja::Value::none();
  jinja::Value text = jinja::input_text(message.content);
  if (!has_reasoning_part && !fixups.has(Fixup::ContentParts)) return text;
  jinja::List parts;
  if (has_reasoning_part) parts.push_back(typed_value("thinking", jinja::input_text(message.reasoning)));
  parts.push_back(typed_value("text", std::move(text)));
  return parts;
}

const char* reasoning_key(Fixups fixups) {
  if (fixups.has(Fixup::ReasoningAsThinking)) return "thinking";
  return fixups.has(Fixup::ReasoningAsReasoning) ? "reasoning" : "reasoning_content";
}

jinja::Value message_value(const Message& message, Fixups fixups) {
  constexpr std::array kRoles{"system", "user", "assistant", "tool"};
  jinja::Dict entries;
  entries.set("role", jinja::Value(kRoles[static_cast<size_t>(message.role)]));
  entries.set("content", content_value(message, fixups));
  if (!message.name.empty()) entries.set("name", jinja::input_text(message.name));
  if (message.role == Role::Tool) entries.set("tool_call_id", jinja::input_text(message.call_id));
  if (!message.reasoning.empty() || (message.role == Role::Assistant && fixups.has(Fixup::EmptyReasoning)))
    entries.set(reasoning_key(fixups), jinja::input_text(message.reasoning));
  jinja::List calls;
  for (const PastCall& call : message.calls) calls.push_back(call_value(call, fixups));
  if (!calls.empty()) entries.set("tool_calls", std::move(calls));
  return entries;
}

}  // namespace

jinja::Value message_values(const History& history, Fixups fixups) {
  jinja::List values;
  values.reserve(history.size());
  for (const Message& message : history) values.push_back(message_value(message, fixups));
  return values;
}

}  // namespace trivet
