#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "text/tokenizer.h"
#include "text/utf8_stream.h"

namespace trivet {

/// Some more of a reply, in whole characters and without control tokens. Its text may be empty.
struct ReplyPart {
  enum class Kind : uint8_t { Answer, Reasoning, ToolCall };

  Kind kind = Kind::Answer;
  /// Of a tool call, such as "functions.weather". The text is then its arguments.
  std::string recipient;
  /// Counts the messages of a reply, and so tells two parts of one kind apart.
  int message = 0;
  std::string text;
};

/// Turns the tokens of one reply into text as they come. Only harmony marks parts that are not the answer.
class ReplyParser {
 public:
  /// For the continuation of a plain text.
  explicit ReplyParser(const Tokenizer& tokenizer);
  /// For the reply to a chat. It starts with no space, and in the message that the prompt leaves open.
  ReplyParser(const Tokenizer& tokenizer, std::span<const Token> prompt);

  ReplyPart push(Token token);
  /// What is left when the reply ends or is cut off.
  ReplyPart finish();

 private:
  ReplyPart push_marker(std::string_view marker);
  ReplyPart push_to_header(std::string_view bytes);
  /// Ends the header, and gives the first part of its message.
  ReplyPart open_message(ReplyPart::Kind kind, std::string_view bytes);
  ReplyPart part_with(std::string text) const;

  const Tokenizer& tokenizer_;
  bool is_harmony_ = false;
  bool is_first_ = false;
  bool is_in_header_ = false;
  std::string header_;  ///< its words so far, with a space for each marker
  bool header_has_marker_ = false;
  ReplyPart open_;  ///< the message that takes text
  Utf8Stream characters_;
};

}  // namespace trivet
