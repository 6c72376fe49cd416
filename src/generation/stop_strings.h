#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/reply_event.h"

namespace trivet {

/// Passes a reply on until a stop string occurs in its answer, and holds back what may be the start of one.
class StopStrings {
 public:
  /// Empty strings are ignored.
  explicit StopStrings(std::vector<std::string> strings);

  /// Returns the events that are now sure to come before any stop string. With `is_last`, nothing is held
  /// back.
  std::vector<ReplyEvent> pass(std::vector<ReplyEvent> events, bool is_last);
  /// The stop string that occurred, or empty.
  const std::string& matched() const { return matched_; }

 private:
  std::string pass_text(std::string_view text, bool is_last);

  std::vector<std::string> strings_;
  std::string held_;
  std::string matched_;
};

}  // namespace trivet
