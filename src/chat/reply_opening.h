#pragma once

#include <string>

#include "chat/reading/text_reader.h"

namespace trivet {

/// Where a prompt leaves the reply.
struct ReplyOpening {
  ThinkTags think;
  /// The template shows those tags. If not, they are only the usual ones, and no grammar invites them.
  bool model_thinks = false;
  /// Before `text`.
  Thinking thinking = Thinking::MayStart;
  /// The part of the reply that is in the prompt: a continued message, or the start of a message's header.
  std::string text;
};

}  // namespace trivet
