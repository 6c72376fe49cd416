#pragma once

#include <string>
#include <vector>

#include "chat/reply_event.h"
#include "chat/tools.h"

namespace trivet {

/// What a reply's events add up to.
struct Reply {
  std::string reasoning;
  std::string answer;
  /// Between its CallStart and its CallEnd, the last is incomplete.
  std::vector<ToolCall> calls;

  void add(const ReplyEvent& event);
  bool operator==(const Reply&) const = default;
};

}  // namespace trivet
