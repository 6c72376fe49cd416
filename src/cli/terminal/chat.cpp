#include "cli/terminal/chat.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <optional>
#include <utility>

#include "base/interrupt.h"
#include "base/terminal.h"
#include "base/text_file.h"

namespace trivet {
namespace {

/// Nothing at the end of the input, or after Ctrl-C. A backslash at the end of a line continues it.
std::optional<std::string> read_message() {
  const InterruptWatch watch(InterruptWatch::Waits::Fail);
  const auto show = [](const char* text) {
    if (is_terminal(stdin)) std::fputs(text, stderr);
  };
  std::string message;
  show("\n> ");
  for (std::string line; std::getline(std::cin, line) && !watch.interrupted(); show("  ")) {
    if (!is_terminal(stdin)) line = decode_text(std::move(line), "a message on standard input");
    if (line.ends_with('\r')) line.pop_back();
    message += line;
    if (!line.ends_with('\\')) return message;
    message.back() = '\n';
  }
  show("\n");
  return message.empty() || watch.interrupted() ? std::nullopt : std::optional(message);
}

class Conversation {
 public:
  Conversation(Speaker& speaker, const Tokenizer& tokenizer, const ChatTemplate& format,
               std::vector<ChatMessage> opening)
      : speaker_(speaker),
        tokenizer_(tokenizer),
        format_(format),
        opening_size_(opening.size()),
        messages_(std::move(opening)) {}

  void clear() { messages_.resize(opening_size_); }

  /// Changes nothing if it throws.
  void answer(std::string question) {
    const InterruptWatch watch(InterruptWatch::Waits::GoOn);
    std::vector<ChatMessage> messages = messages_;
    messages.push_back({"user", std::move(question)});
    const std::vector<Token> prompt = prompt_that_fits(messages);
    messages.push_back({"assistant", speaker_.speak(prompt, [&] { return watch.interrupted(); })});
    messages_ = std::move(messages);
  }

 private:
  /// Takes the oldest exchanges out of `messages` until there is room for a reply.
  std::vector<Token> prompt_that_fits(std::vector<ChatMessage>& messages) const {
    const int quarter = speaker_.context() / 4;
    const auto most =
        static_cast<size_t>(speaker_.context() -
                            (speaker_.max_tokens() < 0 ? quarter : std::min(speaker_.max_tokens(), quarter)));
    std::vector<Token> prompt = format_.encode(tokenizer_, messages);
    int forgotten = 0;
    for (; prompt.size() > most && messages.size() > opening_size_ + 1; forgotten += 2) {
      const auto oldest = messages.begin() + static_cast<ptrdiff_t>(opening_size_);
      messages.erase(oldest, oldest + 2);
      prompt = format_.encode(tokenizer_, messages);
    }
    check_prompt_fits(prompt.size(), speaker_.context());
    if (forgotten > 0) {
      log_warning(
          fmt::format("the context of {} tokens is filling up, so the model no longer sees the {} oldest "
                      "messages; a larger -c keeps more",
                      speaker_.context(), forgotten));
    }
    return prompt;
  }

  Speaker& speaker_;
  const Tokenizer& tokenizer_;
  const ChatTemplate& format_;
  size_t opening_size_;
  std::vector<ChatMessage> messages_;
};

}  // namespace

void chat(Speaker& speaker, const Tokenizer& tokenizer, const ChatTemplate& format,
          std::vector<ChatMessage> opening) {
  if (is_terminal(stdin)) {
    log_info("Ctrl-C stops a reply. End a line with \\ to go on. /clear starts afresh, and /exit leaves.");
  }
  Conversation conversation(speaker, tokenizer, format, std::move(opening));
  while (const std::optional<std::string> message = read_message()) {
    if (*message == "/exit") return;
    try {
      if (*message == "/clear") {
        conversation.clear();
      } else if (!message->empty()) {
        conversation.answer(*message);
      }
    } catch (const ContextFull& error) {
      log_warning(fmt::format("{}. The chat goes on without that message", error.what()));
    }
  }
}

}  // namespace trivet
