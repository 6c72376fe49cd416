#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include "base/os/input_stream.h"
#include "base/os/interrupt.h"
#include "text/strings/utf8_stream.h"

namespace trivet {

/// What a terminal in raw mode sends, kept until it is wanted. It is read as UTF-8, which must be the
/// encoding of the C locale.
class Keyboard {
 public:
  Keyboard();

  /// Takes what has arrived, or waits for it until the timeout. Returns false if there was nothing.
  bool receive(std::chrono::milliseconds timeout);
  /// The terminal has hung up.
  bool has_ended() const { return has_ended_; }

  /// The next character of those that were received.
  std::optional<wchar_t> take_character();
  /// The next characters that were received, up to a backslash or a control character other than a tab.
  std::string take_plain_text();
  /// After the mark that starts a paste: waits for the one that ends it, and gives the text between them with
  /// Unix line ends. Ctrl-C ends the wait.
  std::string take_paste(const InterruptWatch& watch);

 private:
  InputStream input_;
  Utf8Stream decoder_;
  /// Whole characters, of which those from `start_` on are not yet taken.
  std::string received_;
  size_t start_ = 0;
  bool has_ended_ = false;
};

}  // namespace trivet
