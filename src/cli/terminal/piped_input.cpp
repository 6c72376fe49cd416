#include "cli/terminal/piped_input.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text_file.h"

namespace trivet {

std::optional<UserMessage> PipedInput::read_message() {
  const InterruptWatch watch;
  std::string text;
  while (auto bytes = read_line(most_bytes_ - std::min(text.size(), most_bytes_), watch)) {
    std::string line = decode_text(std::move(*bytes), "a message on standard input");
    if (line.ends_with('\r')) line.pop_back();
    text += line;
    if (!line.ends_with('\\')) return UserMessage{std::move(text)};
    text.back() = '\n';
  }
  if (text.empty() || watch.interrupted()) return std::nullopt;
  return UserMessage{std::move(text)};
}

std::optional<std::string> PipedInput::read_line(size_t room, const InterruptWatch& watch) {
  size_t end = buffer_.find('\n', start_);
  while (end == std::string::npos && buffer_.size() - start_ <= room) {
    buffer_.erase(0, std::exchange(start_, 0));
    const size_t searched = buffer_.size();
    while (!watch.interrupted() && !input_.wait(kInterruptCheck)) continue;
    if (watch.interrupted()) return std::nullopt;
    if (!input_.read_into(buffer_)) {
      if (buffer_.empty()) return std::nullopt;
      buffer_ += '\n';
    }
    end = buffer_.find('\n', searched);
  }
  if (end == std::string::npos || end - start_ > room)
    fail("a message on standard input is longer than the limit of {}", format_bytes(most_bytes_));
  const size_t start = std::exchange(start_, end + 1);
  return buffer_.substr(start, end - start);
}

}  // namespace trivet
