#include "server/protocols/openai/chat_request.h"

#include "server/protocols/common/chat_fields.h"
#include "server/protocols/common/messages.h"
#include "server/protocols/common/tool_fields.h"

namespace trivet {
namespace {

/// A last assistant message is continued, as in llama-server, unless one of vLLM's two flags says otherwise.
PromptEnd read_prompt_end(const Fields& body, const Message& last) {
  const bool is_open = last.role == Role::Assistant && last.calls.empty();
  const bool opens_turn = body.flag("add_generation_prompt", !is_open);
  if (!is_open && !opens_turn)
    body.refuse("add_generation_prompt",
                "can be false only if the last message is the assistant's, without calls");
  return body.flag("continue_final_message", !opens_turn) ? PromptEnd::ContinueLast : PromptEnd::NewReply;
}

}  // namespace

ChatRequest read_openai_chat(const Fields& body) {
  ChatRequest request{.messages = read_messages(body),
                      .offer = read_tool_choice(body, read_function_tools(body)),
                      .reasoning_effort = body.text("reasoning_effort", ""),
                      .variables = read_template_variables(body)};
  read_answer_format(body, "response_format", request);
  request.end = read_prompt_end(body, request.messages.back());
  return request;
}

}  // namespace trivet
