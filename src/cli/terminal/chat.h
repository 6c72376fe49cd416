#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "chat/chat_format.h"
#include "cli/terminal/chat_input.h"
#include "cli/terminal/reply_printer.h"

namespace trivet {

/// A conversation between the user at standard input and the model.
class Chat {
 public:
  /// `opening` is what every request starts with: the system message, if any, and the template's settings.
  Chat(ChatInput& input, ReplyPrinter& printer, const ChatFormat& format, ChatRequest opening)
      : input_(input), printer_(printer), format_(format), opening_(std::move(opening)) {}

  /// Replies to one message. One that is too long for the context gets a warning, and changes nothing.
  void answer(std::string text);
  /// Answers the input's messages until the user leaves.
  void run();

 private:
  struct Exchange {
    Message question;
    Message reply;
  };

  /// Prepares the chat without its `dropped` oldest exchanges. Throws PromptTooLong past `most_tokens`.
  PreparedChat prepare(size_t dropped, const Message& question, int most_tokens) const;
  /// Drops as few of the oldest exchanges as leave room for a reply. If it throws, it has dropped none.
  PreparedChat make_room_for(const Message& question);

  ChatInput& input_;
  ReplyPrinter& printer_;
  const ChatFormat& format_;
  ChatRequest opening_;
  std::vector<Exchange> history_;
};

}  // namespace trivet
