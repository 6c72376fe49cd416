#pragma once

#include <string>

#include "chat/reading/text_reader.h"

namespace trivet {

/// The state in which the prompt leaves the reply.
struct ReplyOpening {
  ThinkTags think;
  /// Whether the template uses those tags. If not, they are just the default ones, and the grammar does not
  /// offer them.
  bool model_thinks = false;
  /// The state before `text`.
  Thinking thinking = Thinking::MayStart;
  /// The part of the reply that is in the prompt: a continued message, or the start of a message's header.
  std::string text;
};

}  // namespace trivet
