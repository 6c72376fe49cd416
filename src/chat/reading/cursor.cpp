#include "chat/reading/cursor.h"

#include <cctype>

namespace trivet {

std::string_view without_space(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

int Cursor::peek() {
  if (position_ >= text_.size() && source_ == Source::Growing) is_starved_ = true;
  return is_starved_ || position_ >= text_.size() ? kEnd : static_cast<uint8_t>(text_[position_]);
}

int Cursor::peek_past_space() {
  const size_t start = position_;
  skip_space();
  const int byte = peek();
  position_ = start;
  return byte;
}

void Cursor::skip_space() {
  for (const size_t last = position_ + kLongestLook; position_ < last && is_among(peek(), kWhiteSpace);)
    ++position_;
}

bool Cursor::skip(std::string_view tag) {
  tag = without_space(tag);
  if (tag.empty()) return false;
  const size_t start = position_;
  skip_space();
  for (const char wanted : tag) {
    if (wanted == ' ' || wanted == '\n') {
      skip_space();
    } else if (wanted == '*') {
      while (position_ - start < kLongestLook && (std::isalnum(peek()) != 0 || is_among(peek(), "_-")))
        ++position_;
    } else if (peek() == static_cast<uint8_t>(wanted)) {
      ++position_;
    } else {
      position_ = start;
      return false;
    }
  }
  return !is_starved_;
}

bool Cursor::is_at(std::string_view tag) {
  const size_t start = position_;
  const bool is_there = skip(tag);
  position_ = start;
  return is_there;
}

bool Cursor::skip_repeated(std::string_view tag) {
  constexpr int kMaxRepeats = 4;
  int count = 0;
  while (count < kMaxRepeats && skip(tag)) ++count;
  return count > 0 && !is_starved_;
}

}  // namespace trivet
