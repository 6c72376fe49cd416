#include "chat/reading/text_trimmer.h"

#include <utility>

#include "chat/reading/cursor.h"

namespace trivet {

std::string TextTrimmer::add(std::string_view text) {
  const size_t first = text.find_first_not_of(kWhiteSpace);
  space_ += text.substr(0, first);
  if (first == std::string_view::npos) return "";
  if (follows_markup_ && !(has_text_ && space_before_markup_.empty())) {
    const std::string indentation = space_ == " " ? "" : space_.substr(space_.rfind('\n') + 1);
    space_ = std::exchange(space_before_markup_, "") + indentation;
  }
  follows_markup_ = false;
  has_text_ = true;
  const size_t end = text.find_last_not_of(kWhiteSpace) + 1;
  return std::exchange(space_, text.substr(end)).append(text.substr(first, end - first));
}

void TextTrimmer::interrupt() {
  if (has_text_ && !follows_markup_) space_before_markup_ = space_;
  space_.clear();
  follows_markup_ = true;
}

std::string TextTrimmer::flush() { return follows_markup_ ? "" : std::exchange(space_, ""); }

}  // namespace trivet
