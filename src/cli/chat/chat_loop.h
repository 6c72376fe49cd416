#pragma once

#include <optional>
#include <string>

#include "cli/chat/chat.h"

namespace trivet {

/// Answers `first_message`, and then the input's messages and commands until the user leaves.
///
/// A message that is too long gets a warning, and the chat goes on. So it does after any other error on a
/// terminal. From a pipe, where later lines may count on the one that failed, the error is thrown.
/// Piped text may be a stranger's, so it reads and writes files only with `trusts_pipe`.
void run_chat_loop(Chat& chat, ChatInput& input, std::optional<std::string> first_message, bool trusts_pipe);

}  // namespace trivet
