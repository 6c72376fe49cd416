#pragma once

#include <cstdint>
#include <string>

namespace trivet {

/// The next piece of a reply. Events come in the order in which the model wrote them, and their text is valid
/// UTF-8. A call is CallStart, any number of CallArguments, and then CallEnd or CallAbandoned, with nothing
/// in between.
struct ReplyEvent {
  enum class Kind : uint8_t {
    Reasoning,
    Answer,
    /// `text` is the tool's name.
    CallStart,
    /// `text` is the next part of a JSON object, whose closing brace comes only once the call is known to be
    /// valid.
    CallArguments,
    CallEnd,
    /// It was cut off or malformed, and is no call. `text` is all of it as written, for the answer.
    CallAbandoned,
  };

  Kind kind = Kind::Answer;
  std::string text;

  bool operator==(const ReplyEvent&) const = default;
};

}  // namespace trivet
