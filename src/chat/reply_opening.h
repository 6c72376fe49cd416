#pragma once

#include <string>

#include "chat/reading/text_reader.h"

namespace trivet {

/// Where a prompt leaves the reply.
struct ReplyOpening {
  ThinkTags think;
  /// Before `text`.
  Thinking thinking = Thinking::MayStart;
  /// The part of the reply that is in the prompt: a continued message, or the start of a message's header.
  std::string text;
};

}  // namespace trivet
