#include "cli/terminal/chat.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/os/interrupt.h"
#include "base/os/terminal.h"

namespace trivet {

void Chat::run() {
  if (is_terminal(stdin))
    log_info(
        "Ctrl-C stops a reply. \\ before Enter starts a new line. /clear starts afresh, and /exit leaves.");
  while (std::optional<UserMessage> message = input_.read_message()) {
    const auto is_command = [&](const char* name) { return !message->has_paste && message->text == name; };
    if (is_command("/exit")) return;
    if (is_command("/clear")) {
      history_.clear();
    } else if (!message->text.empty()) {
      answer(std::move(message->text));
    }
  }
}

void Chat::answer(std::string text) try {
  const InterruptWatch watch;
  Message question{.role = Role::User, .content = std::move(text)};
  Reply reply = printer_.print_reply(make_room_for(question), [&] {
    input_.read_ahead();
    return watch.interrupted();
  });
  // The template decides whether the model sees its earlier reasoning.
  Message answered{
      .role = Role::Assistant, .content = std::move(reply.answer), .reasoning = std::move(reply.reasoning)};
  history_.push_back({std::move(question), std::move(answered)});
} catch (const PromptTooLong& error) {
  log_warning(fmt::format("{}. The chat goes on without that message", error.what()));
}

PreparedChat Chat::prepare(size_t dropped, const Message& question, int most_tokens) const {
  ChatRequest request = opening_;
  for (size_t index = dropped; index < history_.size(); ++index)
    request.messages.insert(request.messages.end(), {history_[index].question, history_[index].reply});
  request.messages.push_back(question);
  request.max_prompt_tokens = static_cast<size_t>(most_tokens);
  PreparedChat prepared = format_.prepare(request);
  prepared.reader = format_.dialect().reader(prepared.prompt);
  return prepared;
}

PreparedChat Chat::make_room_for(const Message& question) {
  const int context = printer_.context();
  const int reply_room =
      printer_.max_tokens() < 0 ? context / 4 : std::min(printer_.max_tokens(), context / 4);
  // On its own, a question may take the whole context.
  size_t enough = history_.size();
  PreparedChat prepared = prepare(enough, question, context);

  // A search for the fewest exchanges to drop. It tries 0 and 1 first, which is what most turns need.
  for (size_t least = 0; least < enough;) {
    const size_t dropped = least < 2 ? least : (least + enough) / 2;
    try {
      prepared = prepare(dropped, question, context - reply_room);
      enough = dropped;
    } catch (const PromptTooLong&) {
      least = dropped + 1;
    }
  }
  if (enough > 0) {
    history_.erase(history_.begin(), history_.begin() + static_cast<ptrdiff_t>(enough));
    log_warning(
        fmt::format("the context of {} tokens is filling up, so the model no longer sees the {} oldest "
                    "messages; a larger -c keeps more",
                    context, 2 * enough));
  }
  return prepared;
}

}  // namespace trivet
