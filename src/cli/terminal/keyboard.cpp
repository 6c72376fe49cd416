#include "cli/terminal/keyboard.h"

#include <algorithm>
#include <cwchar>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "cli/terminal/chat_input.h"

namespace trivet {
namespace {

constexpr std::string_view kPasteEnd = "\x1b[201~";

/// Terminals send a pasted line break as CR, LF or both. A NUL would end the editor's line.
std::string clean_paste(std::string_view pasted) {
  std::string text;
  for (char previous = 0; const char c : pasted) {
    if (c == '\0') {
      text += "\uFFFD";
    } else if (c != '\n' || previous != '\r') {
      text += c == '\r' ? '\n' : c;
    }
    previous = c;
  }
  return text;
}

}  // namespace

Keyboard::Keyboard() {
  // A Ctrl-D that was typed before raw mode began reads as a NUL.
  receive({});
  std::ranges::replace(received_, '\0', '\x04');
}

bool Keyboard::receive(std::chrono::milliseconds timeout) {
  if (has_ended_ || !input_.wait(timeout)) return false;
  std::string bytes;
  try {
    has_ended_ = !input_.read_into(bytes);
  } catch (const Error&) {
    has_ended_ = true;  // Reading fails when the terminal has hung up.
  }
  received_.erase(0, std::exchange(start_, 0));
  received_ += decoder_.push(bytes);
  return !has_ended_;
}

std::optional<wchar_t> Keyboard::take_character() {
  if (start_ == received_.size()) return std::nullopt;
  wchar_t character = 0;
  std::mbstate_t state{};
  const size_t length = std::mbrtowc(&character, &received_[start_], received_.size() - start_, &state);
  start_ += std::max<size_t>(length, 1);  // The length of a NUL is given as 0.
  return character;
}

std::string Keyboard::take_plain_text() {
  const auto is_plain = [](unsigned char c) { return c == '\t' || (c >= ' ' && c != '\x7f' && c != '\\'); };
  const size_t start = start_;
  while (start_ < received_.size() && is_plain(received_[start_])) ++start_;
  return received_.substr(start, start_ - start);
}

std::string Keyboard::take_paste(const InterruptWatch& watch) {
  size_t end = received_.find(kPasteEnd, start_);
  while (end == std::string::npos && !has_ended_ && !watch.interrupted()) {
    const size_t searched = received_.size() - start_;
    receive(kInterruptCheck);
    // The mark may have come in two parts.
    end = received_.find(kPasteEnd, start_ + searched - std::min(searched, kPasteEnd.size()));
  }
  end = std::min(end, received_.size());
  const size_t start = std::exchange(start_, std::min(end + kPasteEnd.size(), received_.size()));
  return clean_paste(std::string_view{received_}.substr(start, end - start));
}

}  // namespace trivet
