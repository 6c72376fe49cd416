#pragma once

#include <string>
#include <vector>

#include "chat/reply_event.h"
#include "chat/tools/tools.h"

namespace trivet {

/// A complete assistant reply, accumulated from its events.
struct Reply {
  std::string reasoning;
  std::string answer;
  /// Between its CallStart and its CallEnd, the last is incomplete.
  std::vector<ToolCall> calls;

  void add(const ReplyEvent& event);
  bool operator==(const Reply&) const = default;
};

}  // namespace trivet
