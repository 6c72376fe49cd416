#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace trivet {

/// A wait for input looks so often whether Ctrl-C came just before it began.
inline constexpr std::chrono::milliseconds kInterruptCheck{250};

struct UserMessage {
  std::string text;
  /// Then it is no command, whatever it says.
  bool has_paste = false;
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
