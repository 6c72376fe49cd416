#include <iterator>
#include <utility>

#include "chat/prompt/history.h"
#include "chat/prompt/past_arguments.h"

namespace trivet {
namespace {

/// Moves what the assistant said beside its calls to the start of the next answer, if there is one.
void carry_text_to_answers(History& history) {
  std::vector<Message*> callers;
  for (Message& message : history) {
    if (!message.calls.empty()) {
      callers.push_back(&message);
    } else if (message.role == Role::Assistant) {
      std::string text;
      for (Message* caller : std::exchange(callers, {}))
        append_paragraph(text, std::exchange(caller->content, ""));
      append_paragraph(text, message.content);
      message.content = std::move(text);
    }
  }
}

}  // namespace

Message result_as_text(Message result) {
  // With a name of its own, the result stays distinct if it is merged with a user's message.
  const std::string speaker =
      result.name.empty() ? "The tool answered" : "The tool " + result.name + " answered";
  return {.role = Role::User, .content = speaker + ": " + result.content, .name = speaker};
}

void inline_calls(History& history, Fixups fixups, const Dialect& dialect) {
  for (Message& message : history) {
    if (message.role == Role::Tool && fixups.has(Fixup::ResultsAsText))
      message = result_as_text(std::move(message));
    if (message.calls.empty() || !fixups.has(Fixup::CallsAsText)) continue;
    std::vector<ToolCall> calls;
    for (const PastCall& call : std::exchange(message.calls, {}))
      calls.push_back({call.name, arguments_object(call.arguments)});
    append_paragraph(message.content, dialect.write_calls(calls), "\n");
  }
}

History split_calls(History history, Fixups fixups) {
  if (fixups.has(Fixup::TextToAnswer)) carry_text_to_answers(history);
  History split;
  for (auto next = history.begin(); next != history.end();) {
    Message message = std::move(*next++);
    if (!message.calls.empty() && !message.content.empty()) {
      const bool has_result = next != history.end() && next->role == Role::Tool;
      if (fixups.has(Fixup::TextBeforeCalls) && fixups.has(Fixup::MergeReplies) && has_result) {
        // A message of its own would need a user message after it, at which Mistral lists its tools anew.
        next->content.insert(
            0, "[With this call, the assistant said: " + std::exchange(message.content, "") + "]\n");
      } else if (fixups.has(Fixup::TextBeforeCalls)) {
        split.push_back({Role::Assistant, std::exchange(message.content, ""), message.name});
        if (fixups.has(Fixup::MergeReplies)) split.push_back({Role::User});
      } else if (fixups.has(Fixup::ReasoningIntoText)) {
        append_paragraph(message.reasoning, message.content);
        message.content = std::exchange(message.reasoning, "");
      }
    }
    if (message.calls.size() < 2 || !fixups.has(Fixup::OneCallPerMessage)) {
      split.push_back(std::move(message));
      continue;
    }
    for (PastCall& call : std::exchange(message.calls, {})) {
      split.push_back(std::exchange(message, {.role = Role::Assistant, .name = message.name}));
      split.back().calls.push_back(std::move(call));
      if (next != history.end() && next->role == Role::Tool) split.push_back(std::move(*next++));
    }
  }
  return split;
}

}  // namespace trivet
