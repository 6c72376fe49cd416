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

jinja::Value call_value(const PastCall& call, Mends mends) {
  const std::string arguments = arguments_object(call.arguments);
  jinja::Dict function;
  function.set("name", jinja::input_text(call.name));
  function.set("arguments", mends.has(Mend::ArgumentsAsString) ? jinja::input_text(arguments)
                                                               : jinja::from_json(arguments));
  jinja::Dict entries;
  entries.set("id", jinja::input_text(call.id));
  return typed_value("function", std::move(function), std::move(entries));
}

jinja::Value content_value(const Message& message, Mends mends) {
  const bool has_thought = !message.reasoning.empty() && mends.has(Mend::ReasoningAsPart);
  if (message.content.empty() && !message.calls.empty() && !has_thought && mends.has(Mend::NullContent))
    return jinja::Value::none();
  jinja::Value text = jinja::input_text(message.content);
  if (!has_thought && !mends.has(Mend::ContentParts)) return text;
  jinja::List parts;
  if (has_thought) parts.push_back(typed_value("thinking", jinja::input_text(message.reasoning)));
  parts.push_back(typed_value("text", std::move(text)));
  return parts;
}

const char* reasoning_key(Mends mends) {
  if (mends.has(Mend::ReasoningAsThinking)) return "thinking";
  return mends.has(Mend::ReasoningAsReasoning) ? "reasoning" : "reasoning_content";
}

jinja::Value message_value(const Message& message, Mends mends) {
  constexpr std::array kRoles{"system", "user", "assistant", "tool"};
  jinja::Dict entries;
  entries.set("role", jinja::Value(kRoles[static_cast<size_t>(message.role)]));
  entries.set("content", content_value(message, mends));
  if (!message.name.empty()) entries.set("name", jinja::input_text(message.name));
  if (message.role == Role::Tool) entries.set("tool_call_id", jinja::input_text(message.call_id));
  if (!message.reasoning.empty() || (message.role == Role::Assistant && mends.has(Mend::EmptyReasoning)))
    entries.set(reasoning_key(mends), jinja::input_text(message.reasoning));
  jinja::List calls;
  for (const PastCall& call : message.calls) calls.push_back(call_value(call, mends));
  if (!calls.empty()) entries.set("tool_calls", std::move(calls));
  return entries;
}

}  // namespace

jinja::Value message_values(const History& history, Mends mends) {
  jinja::List values;
  values.reserve(history.size());
  for (const Message& message : history) values.push_back(message_value(message, mends));
  return values;
}

}  // namespace trivet
