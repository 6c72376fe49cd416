#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/os/input_stream.h"
#include "base/os/interrupt.h"
#include "cli/terminal/chat_input.h"

namespace trivet {

/// Each line of a pipe or a file on standard input is a message. A backslash at its end continues it.
class PipedInput final : public ChatInput {
 public:
  /// A longer message is an error.
  explicit PipedInput(size_t most_bytes) : most_bytes_(most_bytes) {}

  std::optional<UserMessage> read_message() override;

 private:
  std::optional<std::string> read_line(size_t room, const InterruptWatch& watch);

  size_t most_bytes_;
  InputStream input_;
  /// What was read, of which the bytes from `start_` on are not yet used.
  std::string buffer_;
  size_t start_ = 0;
};

}  // namespace trivet
