#pragma once

#include <vector>

#include "cli/terminal/speaker.h"
#include "text/chat_template.h"

namespace trivet {

/// Answers lines from standard input, until that ends or the user leaves. `opening` holds the system
/// message, if there is one.
void chat(Speaker& speaker, const Tokenizer& tokenizer, const ChatTemplate& format,
          std::vector<ChatMessage> opening);

}  // namespace trivet
