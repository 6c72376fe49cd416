#pragma once

#include <cstddef>
#include <span>

#include "chat/chat_format.h"
#include "cli/chat/transcript.h"

namespace trivet {

struct FittedPrompt {
  PreparedChat prepared;
  /// How many of the oldest turns it leaves out.
  size_t left_out = 0;
};

/// Makes prompts from the end of a transcript, as much of it as fits in the context.
class ContextWindow {
 public:
  /// Keeps a reference to the format. A reply may take `max_tokens`, or any number if that is below 0.
  ContextWindow(const ChatFormat& format, int context, int max_tokens);

  /// The prompt for a reply to `question`, after the `earlier` turns. It leaves out as few of those as make
  /// room for the reply, and starts at a message of the user. `opening` has the system message and the
  /// template's settings. Throws PromptTooLong if the question does not fit even on its own.
  FittedPrompt fit(const ChatRequest& opening, std::span<const Turn> earlier, const Turn& question) const;

 private:
  PreparedChat prepare(ChatRequest request, std::span<const Turn> earlier, const Turn& question,
                       int most_tokens) const;

  const ChatFormat& format_;
  int context_;
  int reply_room_;
};

}  // namespace trivet
