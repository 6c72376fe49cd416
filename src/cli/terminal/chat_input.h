#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace trivet {

/// How often a wait for input checks for a Ctrl-C that came just before the wait began.
inline constexpr std::chrono::milliseconds kInterruptCheck{250};

struct UserMessage {
  std::string text;
  /// It is no command, even if it reads /exit. So it is with pasted text.
  bool is_literal = false;
};

/// Where a chat's messages come from.
class ChatInput {
 public:
  virtual ~ChatInput() = default;

  /// Nothing when the user leaves: at the end of the input, or with Ctrl-C.
  virtual std::optional<UserMessage> read_message() = 0;
  /// Called often during a reply. It does not wait.
  virtual void read_ahead() {}
};

}  // namespace trivet
