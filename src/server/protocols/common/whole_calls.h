#pragma once

#include <optional>
#include <string_view>

#include "chat/reply_event.h"
#include "chat/tools/tools.h"

namespace trivet {

/// Holds a call back until it is known to be valid, for protocols whose clients run any call that they get.
class WholeCalls {
 public:
  /// Returns the call that this event ends, if any. The text of a CallAbandoned event belongs in the answer.
  std::optional<ToolCall> add(const ReplyEvent& event);

 private:
  ToolCall call_;
};

/// A call's arguments as a JSON object. Print it with `verbatim_json_text`, and its numbers keep every digit.
Json arguments_json(std::string_view arguments);

}  // namespace trivet
