// The file of /save and /load, which the chat page exports and imports too. docs/chat-page.md defines it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/chat/transcript.h"

namespace trivet {

std::string format_chat_file(const Transcript& chat);

/// All of the file's chats. Throws an Error with the file's `name` and the place of the fault.
std::vector<Transcript> parse_chat_file(std::string_view text, const std::string& name);

}  // namespace trivet
