#pragma once

#include <string_view>
#include <vector>

#include "chat/dialect.h"
#include "chat/reply.h"

namespace trivet {

/// The calls in the text between a syntax's tags. Empty if that text is malformed.
std::vector<ToolCall> parse_calls(std::string_view text, CallSyntax syntax, const ToolOffer& offer);

std::unique_ptr<ReplyReader> harmony_reader(const Tokenizer& tokenizer, std::span<const Token> prompt);
std::unique_ptr<ReplyReader> tag_reader(const Tokenizer& tokenizer, CallSyntax syntax, Thinking thinking,
                                        ToolOffer offer);

/// A reader that gives each call whole.
class WholeCallReader : public ReplyReader {
 public:
  void push(Token token, std::vector<ReplyEvent>& events) final {
    Reply more;
    add(token, more);
    append(more, events);
  }
  void finish(ReplyEnd /*end*/, std::vector<ReplyEvent>& events) final {
    Reply more;
    add_rest(more);
    append(more, events);
  }

 private:
  virtual void add(Token token, Reply& reply) = 0;
  virtual void add_rest(Reply& reply) = 0;

  static void append(const Reply& more, std::vector<ReplyEvent>& events) {
    using Kind = ReplyEvent::Kind;
    if (!more.reasoning.empty()) events.push_back({Kind::Reasoning, more.reasoning});
    if (!more.answer.empty()) events.push_back({Kind::Answer, more.answer});
    for (const auto& [name, arguments] : more.calls)
      events.insert(events.end(),
                    {{Kind::CallStart, name}, {Kind::CallArguments, arguments}, {Kind::CallEnd}});
  }
};

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

}  // namespace trivet
