#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/chat/context_window.h"
#include "cli/chat/reply_printer.h"
#include "cli/chat/transcript.h"
#include "cli/terminal/chat_input.h"

namespace trivet {

/// A conversation between the user at standard input and the model. A method that throws has changed nothing.
class Chat {
 public:
  /// `opening` is what every request starts with: the system message, if any, and the template's settings.
  Chat(ChatInput& input, ReplyPrinter& printer, const ChatFormat& format, ChatRequest opening);

  /// Replies to a message, with the files that were attached for it. Throws PromptTooLong if it cannot fit.
  void answer(std::string text);
  /// Replaces the last reply with a new one.
  void retry();
  /// Takes back the attached files, or if there are none, the last message and its reply.
  void undo();
  /// Forgets all but the system message.
  void clear();
  /// A text file, a PDF or an image.
  void attach(const std::filesystem::path& path);
  void attach_image(const std::filesystem::path& path);
  void set_reasoning(bool reasons);
  /// Replaces no file but the one that this chat was saved to or loaded from.
  void save(const std::filesystem::path& path);
  /// `number` counts from 1, and is needed for a file with several chats.
  void load(const std::filesystem::path& path, std::optional<size_t> number);

 private:
  /// Replies to `question` after the first `kept` turns. Returns false, and changes nothing, if the user
  /// stops the reply before it has begun.
  bool reply_to(Turn question, size_t kept);
  void add_attachment(Attachment file);
  /// The index of the user's last message.
  size_t last_question() const;
  ChatRequest opening() const;

  ChatInput& input_;
  ReplyPrinter& printer_;
  ContextWindow window_;
  bool takes_images_;
  /// The template's settings, without messages.
  ChatRequest settings_;
  Transcript transcript_;
  std::vector<Attachment> attachments_;
  /// How many of the oldest turns the last prompt left out.
  size_t left_out_ = 0;
  /// The text of the file that the chat was last saved to or loaded from, as `save` would write it.
  std::string saved_text_;
};

}  // namespace trivet
