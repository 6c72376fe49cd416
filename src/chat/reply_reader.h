#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "chat/dialect.h"
#include "chat/tools.h"
#include "text/tokenizer.h"

namespace trivet {

/// A reply, or some more of one. All its text is valid UTF-8.
struct Reply {
  std::string reasoning;
  std::string answer;
  std::vector<ToolCall> calls;

  bool operator==(const Reply&) const = default;
};

/// Sorts a reply's tokens as they come, and adds them to `reply`. The whole does not depend on how the text
/// is cut into tokens. A call is added once it is complete; one that is malformed or cut off stays text.
class ReplyReader {
 public:
  virtual ~ReplyReader() = default;

  virtual void push(Token token, Reply& reply) = 0;
  virtual void finish(Reply& reply) = 0;
};

// These keep a reference to the tokenizer.

/// For the continuation of a plain text.
std::unique_ptr<ReplyReader> plain_reader(const Tokenizer& tokenizer);
std::unique_ptr<ReplyReader> harmony_reader(const Tokenizer& tokenizer, std::span<const Token> prompt);
/// For the other dialects.
std::unique_ptr<ReplyReader> tag_reader(const Tokenizer& tokenizer, const Dialect& dialect, Thinking thinking,
                                        ToolOffer offer);

}  // namespace trivet
