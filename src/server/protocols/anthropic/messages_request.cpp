#include "server/protocols/anthropic/messages_request.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "chat/prompt/history.h"
#include "server/protocols/common/content.h"
#include "server/protocols/common/tool_fields.h"

namespace trivet {
namespace {

/// The deferred tools that no result has described yet, by name.
using UnfoundTools = std::map<std::string, const Tool*>;

Message read_tool_result(const Json& block, UnfoundTools& unfound) {
  Message result{.role = Role::Tool, .call_id = text_under(block, {"tool_use_id"})};
  if (block.contains("content")) {
    read_content(block["content"], result);
    for (const Json& part : block["content"]) {
      if (text_under(part, {"type"}) != "tool_reference") continue;
      if (const auto found = unfound.extract(text_under(part, {"tool_name"})))
        append_paragraph(result.content, describe_found_tool(*found.mapped()), "\n");
    }
  }
  // Chat templates have no place for the flag.
  if (text_under(block, {"is_error"}) == "true") result.content.insert(0, "The tool failed: ");
  return result;
}

/// The results of tools lie in a user's message. Each becomes a message of its own, before the user's text.
void read_anthropic_message(const Fields& fields, UnfoundTools& unfound, std::vector<Message>& messages) {
  Message message{read_role(fields)};
  const size_t earlier = messages.size();
  const Json* content = fields.find("content");
  if (content != nullptr && !content->is_array()) read_content(*content, message);
  for (size_t i = 0; content != nullptr && content->is_array() && i < content->size(); ++i) {
    const Json& block = (*content)[i];
    const std::string type = text_under(block, {"type"});
    if (type == "tool_use" && message.role == Role::Assistant) {
      message.calls.push_back(
          {text_under(block, {"id"}), text_under(block, {"name"}), text_under(block, {"input"})});
    } else if (type == "tool_result" && message.role == Role::User) {
      messages.push_back(read_tool_result(block, unfound));
    } else if (type == "tool_addition" || type == "tool_removal") {
      fields.item("content", i)
          .refuse("type", fmt::format("is '{}', which is not supported; change 'tools'", type));
    } else if (type != "redacted_thinking") {
      read_content_part(block, message);
    }
  }
  // A system message may only set the effort, and a user's only bring results.
  const bool has_other_job = message.role == Role::System || messages.size() > earlier;
  if (!has_other_job || !message.content.empty()) messages.push_back(std::move(message));
}

}  // namespace

std::vector<Message> read_anthropic_messages(const Fields& body, std::span<const Tool> tools) {
  UnfoundTools unfound;
  for (const Tool& tool : tools) {
    if (tool.is_deferred) unfound.emplace(tool.name, &tool);
  }
  std::vector<Message> messages;
  Message system{Role::System};
  if (const Json* given = body.find("system")) read_content(*given, system);
  if (!system.content.empty()) messages.push_back(std::move(system));

  const Json& list = body.list("messages");
  size_t last_user = 0;
  for (size_t i = 0; i < list.size(); ++i)
    last_user = text_under(list[i], {"role"}) == "user" ? i : last_user;
  for (size_t i = 0; i < list.size(); ++i) {
    const Fields fields = body.item("messages", i);
    const bool has_expired = i < last_user && fields.text("clear_at", "never") == "next_user_message";
    if (!has_expired) read_anthropic_message(fields, unfound, messages);
  }
  if (list.empty() || messages.empty()) body.refuse("messages", "must have at least one message");
  check_new_media(body, "messages", messages);
  return messages;
}

}  // namespace trivet
