#include "cli/chat/context_window.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace trivet {
namespace {

/// Images come first, and then the other attachments, in the chat page's form.
Message message_of(const Turn& turn) {
  // The template decides whether the model sees its earlier reasoning.
  Message message{.role = turn.role, .reasoning = turn.reasoning};
  for (const Attachment& file : turn.attachments) {
    if (!file.image.empty()) add_image(message, {file.image});
  }
  std::string content;
  const auto add_paragraph = [&](const std::string& text) {
    content.append(content.empty() || text.empty() ? "" : "\n\n").append(text);
  };
  for (const auto& [name, text, image] : turn.attachments) {
    if (image.empty()) add_paragraph(fmt::format("<file name=\"{}\">\n{}\n</file>", name, text));
  }
  add_paragraph(turn.content);
  append_paragraph(message.content, content, "\n");
  return message;
}

}  // namespace

ContextWindow::ContextWindow(const ChatFormat& format, int context, int max_tokens)
    : format_(format),
      context_(context),
      reply_room_(max_tokens < 0 ? context / 4 : std::min(max_tokens, context / 4)) {}

FittedPrompt ContextWindow::fit(const ChatRequest& opening, std::span<const Turn> earlier,
                                const Turn& question) const {
  std::vector<size_t> starts;
  for (size_t index = 0; index < earlier.size(); ++index) {
    if (index == 0 || earlier[index].role == Role::User) starts.push_back(index);
  }
  // On its own, a question may take the whole context.
  FittedPrompt fitted{prepare(opening, {}, question, context_), earlier.size()};
  // A search for the first start that fits. It tries the whole chat first, which is what most turns need.
  for (size_t least = 0, enough = starts.size(); least < enough;) {
    const size_t tried = least == 0 ? 0 : (least + enough) / 2;
    try {
      fitted.prepared = prepare(opening, earlier.subspan(starts[tried]), question, context_ - reply_room_);
      fitted.left_out = starts[tried];
      enough = tried;
    } catch (const PromptTooLong&) {
      least = tried + 1;
    }
  }
  return fitted;
}

PreparedChat ContextWindow::prepare(ChatRequest request, std::span<const Turn> earlier, const Turn& question,
                                    int most_tokens) const {
  for (const Turn& turn : earlier) {
    // The page keeps a reply that failed, with nothing in it.
    const bool is_empty_reply =
        turn.role == Role::Assistant && turn.content.empty() && turn.reasoning.empty();
    if (!is_empty_reply) request.messages.push_back(message_of(turn));
  }
  request.messages.push_back(message_of(question));
  request.max_prompt_tokens = static_cast<size_t>(most_tokens);
  PreparedChat prepared = format_.prepare(request);
  prepared.reader = format_.dialect().reader(prepared.prompt);
  return prepared;
}

}  // namespace trivet
