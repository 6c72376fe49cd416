#include "server/protocols/openai/responses/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/history.h"
#include "server/protocols/common/chat_fields.h"
#include "server/protocols/common/content.h"
#include "server/protocols/common/tool_fields.h"
#include "server/protocols/common/unsupported.h"

namespace trivet {
namespace {

void refuse_response_fields(const Fields& body) {
  refuse_fields(body,
                R"({"previous_response_id": [], "conversation": [], "prompt": [], "background": [false]})",
                "is not supported, since this server stores nothing; send the whole conversation in 'input'");
  refuse_fields(body, R"({"image": []})");
  refuse_chat_completion_fields(body);
  refuse_fields(body, R"({"messages": []})", "belong to /v1/chat/completions; here they are the 'input'");
  if (std::ranges::count(body.list("include"), Json("message.output_text.logprobs")) > 0)
    body.refuse("include", "asks for log-probabilities, which need /v1/chat/completions");
}

/// Neighbouring items of reasoning, text and calls are one turn of the assistant.
Message& assistant_turn(std::vector<Message>& messages) {
  if (messages.empty() || messages.back().role != Role::Assistant) messages.push_back({Role::Assistant});
  return messages.back();
}

void read_message_item(const Fields& item, std::vector<Message>& messages) {
  const Role role = read_role(item);
  Message& message =
      role == Role::Assistant ? assistant_turn(messages) : messages.emplace_back(Message{role});
  if (const Json* content = item.find("content")) read_content(*content, message);
}

void read_reasoning_item(const Fields& item, std::vector<Message>& messages) {
  for (const Json& part : item.list(item.list("content").empty() ? "summary" : "content"))
    append_paragraph(assistant_turn(messages).reasoning, text_under(part, {"text"}));
}

void read_input_item(const Json& object, const Fields& item, ResponseRequest& request) {
  std::vector<Message>& messages = request.chat.messages;
  const bool is_reference = item.find("role") == nullptr && item.find("id") != nullptr;
  const std::string type = item.text("type", is_reference ? "item_reference" : "message");
  if (type == "message") {
    read_message_item(item, messages);
  } else if (type == "reasoning") {
    read_reasoning_item(item, messages);
  } else if (type == "function_call" || type == "custom_tool_call") {
    assistant_turn(messages).calls.push_back(
        {text_under(object, {"call_id"}),
         ResponseTools::function_name(text_under(object, {"namespace"}), text_under(object, {"name"})),
         type == "function_call" ? text_under(object, {"arguments"})
                                 : ResponseTools::custom_arguments(text_under(object, {"input"}))});
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    messages.push_back({.role = Role::Tool, .call_id = text_under(object, {"call_id"})});
    if (const Json* output = item.find("output")) read_content(*output, messages.back());
  } else if (type == "tool_search_call") {
    assistant_turn(messages).calls.push_back(
        {text_under(object, {"call_id"}), ResponseTools::kSearchName, text_under(object, {"arguments"})});
  } else if (type == "tool_search_output") {
    messages.push_back({.role = Role::Tool,
                        .content = request.tools.read_found(item),
                        .call_id = text_under(object, {"call_id"})});
  } else if (type == "additional_tools") {
    request.tools.read(item);
  } else if (type == "item_reference") {
    item.refuse("id", "refers to an item, but this server stores none; send the item itself");
  } else if (type != "web_search_call") {  // It only records that another server has searched.
    item.refuse("type", fmt::format("is '{}', which is not supported", type));
  }
}

void read_response_input(const Fields& body, ResponseRequest& request) {
  std::vector<Message>& messages = request.chat.messages;
  Message instructions{Role::System};
  if (const Json* given = body.find("instructions")) read_content(*given, instructions);
  if (!instructions.content.empty()) messages.push_back(std::move(instructions));
  if (const Json* input = body.find("input"); input != nullptr && input->is_string())
    return messages.push_back({Role::User, body.text("input")});

  const Json& items = body.list("input");
  for (size_t i = 0; i < items.size(); ++i) read_input_item(items[i], body.item("input", i), request);
  // Clients probe a server with an empty input.
  if (messages.empty()) messages.push_back({Role::User});
  if (!items.empty()) check_new_media(body, "input", messages);
}

}  // namespace

ResponseRequest read_response_request(const Fields& body) {
  refuse_response_fields(body);
  ResponseRequest request{{.variables = read_template_variables(body), .end = PromptEnd::NewReply}};
  request.tools.read(body);
  read_response_input(body, request);
  std::vector<Tool> functions = request.tools.take_functions();
  refuse_only_hosted_tools(body, functions);
  request.chat.offer = read_tool_choice(body, std::move(functions));
  if (body.find("text") != nullptr) read_answer_format(body.object("text"), "format", request.chat);
  if (body.find("reasoning") != nullptr) {
    const Fields reasoning = body.object("reasoning");
    request.chat.reasoning_effort = reasoning.text("effort", "");
    request.wants_summary = reasoning.text("summary", "none") != "none";
  }
  return request;
}

}  // namespace trivet
