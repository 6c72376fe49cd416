#pragma once

#include <string_view>
#include <vector>

#include "chat/dialects/harmony.h"

namespace trivet {

/// The markers of a reply that is a series of messages, each with a header that says whom it is for:
///
///     <|start|>assistant HEADER<|message|>TEXT END
struct MessageFormat {
  /// The markers that end a message. The first is used when another message follows.
  std::vector<std::string_view> ends;
  /// The markers that may appear inside a header.
  std::vector<std::string_view> header_markers;
  // Headers as models write them.
  std::string_view reasoning_header;
  std::string_view answer_header;
  /// Format strings for the tool's name.
  std::vector<std::string_view> call_headers;
};

}  // namespace trivet
