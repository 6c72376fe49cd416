#include "server/protocols/common/messages.h"

#include <nlohmann/json.hpp>
#include <span>

#include "chat/prompt/history.h"
#include "server/protocols/common/content.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

PastCall read_past_call(const Json& call) {
  const char* const key = call.contains("custom") ? "custom" : "function";
  const Json& function = call.contains(key) && call[key].is_object() ? call[key] : call;
  return {text_under(call, {"id"}), text_under(function, {"name"}),
          text_under(function, {"arguments", "input", "args"})};
}

/// Takes a list of calls, a single one, or either as a database has stored it: in a string.
bool add_past_calls(const Json& calls, Message& message) {
  if (calls.is_string()) {
    const auto& text = calls.get_ref<const std::string&>();
    if (text.empty()) return true;
    return Json::accept(text) &&
           add_past_calls(parse_client_json(R"({"calls": )" + text + "}", "calls")->at("calls"), message);
  }
  for (const Json& call :
       calls.is_array() ? std::span(calls.get_ref<const Json::array_t&>()) : std::span(&calls, 1)) {
    if (call.is_object() && !call.empty()) message.calls.push_back(read_past_call(call));
  }
  return calls.is_structured() || calls.is_null();
}

Message read_message(const Json& object, const Fields& fields) {
  Message message{.role = read_role(fields), .name = text_under(object, {"name", "tool_name"})};
  if (const Json* content = fields.find("content")) read_content(*content, message);
  if (message.role == Role::Tool) message.call_id = text_under(object, {"tool_call_id"});
  if (message.role != Role::Assistant) return message;

  append_paragraph(message.content, text_under(object, {"refusal"}), "\n");
  if (message.reasoning.empty())
    message.reasoning = text_under(object, {"reasoning_content", "reasoning", "thinking"});
  for (const char* key : {"tool_calls", "function_call"}) {
    const Json* calls = fields.find(key);
    if (calls != nullptr && !add_past_calls(*calls, message)) fields.refuse(key, "must be a list");
  }
  return message;
}

}  // namespace

std::vector<Message> read_messages(const Fields& body) {
  const Json& list = body.list("messages");
  if (list.empty()) body.refuse("messages", "must have at least one message");
  std::vector<Message> messages;
  messages.reserve(list.size());
  for (size_t i = 0; i < list.size(); ++i)
    messages.push_back(read_message(list[i], body.item("messages", i)));
  check_new_media(body, "messages", messages);
  return messages;
}

}  // namespace trivet
