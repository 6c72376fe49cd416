#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "chat/reply_event.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

enum class ReplyEnd : uint8_t {
  /// The model ended it.
  Finished,
  /// The token limit, a full context, a stop string or a cancellation ended it.
  CutShort,
};

/// Parses a reply's tokens into reasoning, answer and tool calls as they arrive. The accumulated result does
/// not depend on how the text is split into tokens. `Dialect::reader` makes one for a chat.
class ReplyReader {
 public:
  virtual ~ReplyReader() = default;

  /// Appends to `events`. The token lies within the vocabulary.
  virtual void push(Token token, std::vector<ReplyEvent>& events) = 0;
  /// Appends what was held back. Throws an Error if a finished reply breaks a schema that it had to meet.
  virtual void finish(ReplyEnd end, std::vector<ReplyEvent>& events) = 0;
  /// The markup that would close the reasoning here. Empty outside reasoning, and in the middle of a
  /// character.
  virtual std::string end_of_reasoning() const { return ""; }
  /// Whether the reply has reached a limit of the reader's own, and is to end here.
  virtual bool is_complete() const { return false; }
};

/// For the continuation of a plain text, all of which is the answer. Keeps a reference to the tokenizer.
std::unique_ptr<ReplyReader> plain_reader(const Tokenizer& tokenizer);

}  // namespace trivet
