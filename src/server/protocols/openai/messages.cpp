#include "server/protocols/openai/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "base/ascii.h"
#include "chat/prompt/history.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

constexpr std::array<std::pair<std::string_view, Role>, 11> kRoleNames{{{"system", Role::System},
                                                                        {"developer", Role::System},
                                                                        {"user", Role::User},
                                                                        {"human", Role::User},
                                                                        {"assistant", Role::Assistant},
                                                                        {"ai", Role::Assistant},
                                                                        {"model", Role::Assistant},
                                                                        {"tool", Role::Tool},
                                                                        {"function", Role::Tool},
                                                                        {"observation", Role::Tool},
                                                                        {"ipython", Role::Tool}}};
constexpr std::array<std::string_view, 4> kTextParts{"text", "input_text", "output_text", "refusal"};
constexpr std::array<std::string_view, 11> kMediaParts{
    "image_url", "image", "input_image", "input_audio", "audio_url", "audio",
    "video_url", "video", "file",        "input_file",  "document"};

/// A string as it is, null as nothing, and any other value as JSON.
std::string as_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : verbatim_json_text(value);
}

/// The first of these members that has any text.
std::string text_under(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (std::string text = object.contains(key) ? as_text(object[key]) : ""; !text.empty()) return text;
  }
  return "";
}

bool is_media_part(const Json& part) {
  return std::ranges::count(kMediaParts, text_under(part, {"type"})) > 0;
}

bool is_text_part(const Json& part) {
  const std::string type = text_under(part, {"type"});
  if (type.empty()) return part.is_string() || (part.size() == 1 && part.contains("text"));
  return std::ranges::count(kTextParts, type) > 0 && (part.contains("text") || part.contains("refusal"));
}

void add_part(const Json& part, Message& message) {
  const std::string type = text_under(part, {"type"});
  if (message.role == Role::Assistant && (type == "thinking" || type == "reasoning")) {
    append_paragraph(message.reasoning, text_under(part, {"thinking", "reasoning", "text"}), "\n");
  } else if (is_media_part(part)) {
    append_paragraph(message.content, fmt::format("[{} left out: this model reads only text]", type), "\n");
  } else {
    const bool holds_text = part.is_object() && is_text_part(part);
    append_paragraph(message.content, holds_text ? text_under(part, {"text", "refusal"}) : as_text(part),
                     "\n");
  }
}

void read_content(const Json& content, Message& message) {
  if (!content.is_array()) return add_part(content, message);
  // A tool may answer with a list of data, and not of parts.
  const bool is_data =
      message.role == Role::Tool && !content.empty() && std::ranges::none_of(content, [](const Json& part) {
        return part.is_object() && (is_text_part(part) || is_media_part(part));
      });
  if (is_data) return add_part(content, message);
  for (const Json& part : content) add_part(part, message);
}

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

Role read_role(const Fields& message) {
  const std::string name = ascii_lower(message.text("role"));
  for (const auto& [known, role] : kRoleNames) {
    if (name == known) return role;
  }
  message.refuse("role", "must be system, developer, user, assistant, tool or function");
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

/// Rejects media in the user's newest message, so that they learn that the model cannot see it. Elsewhere a
/// note replaces it, also after a tool's result, where agents pass on the tool's images.
void refuse_new_media(const Fields& body, const std::vector<Message>& messages) {
  const size_t last = messages.size() - 1;
  if (messages[last].role != Role::User || (last > 0 && messages[last - 1].role == Role::Tool)) return;
  const Fields message = body.item("messages", last);
  const Json* content = message.find("content");
  for (size_t i = 0; content != nullptr && content->is_array() && i < content->size(); ++i) {
    if (!is_media_part((*content)[i])) continue;
    const Fields part = message.item("content", i);
    part.refuse("type", fmt::format("is '{}', but only text is supported", part.text("type")));
  }
}

}  // namespace

std::vector<Message> read_openai_messages(const Fields& body) {
  const Json& list = body.list("messages");
  if (list.empty()) body.refuse("messages", "must have at least one message");
  std::vector<Message> messages;
  messages.reserve(list.size());
  for (size_t i = 0; i < list.size(); ++i)
    messages.push_back(read_message(list[i], body.item("messages", i)));
  refuse_new_media(body, messages);
  return messages;
}

}  // namespace trivet
