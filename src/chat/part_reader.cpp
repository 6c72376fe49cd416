// The readers that stand on ReplyParser, whose parts are told apart by control tokens.
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/call_parser.h"
#include "chat/reply_parser.h"

namespace trivet {
namespace {

class PartReader final : public WholeCallReader {
 public:
  explicit PartReader(ReplyParser parser) : parser_(std::move(parser)) {}

  void add(Token token, Reply& reply) override { take(parser_.push(token), reply); }

  void add_rest(Reply& reply) override {
    take(parser_.finish(), reply);
    close_call(reply);
  }

 private:
  void take(const ReplyPart& part, Reply& reply) {
    if (part.message != call_.message) close_call(reply);
    if (part.kind == ReplyPart::Kind::Reasoning) reply.reasoning += part.text;
    if (part.kind == ReplyPart::Kind::Answer) reply.answer += part.text;
    if (part.kind != ReplyPart::Kind::ToolCall) return;
    call_.message = part.message;
    call_.recipient = part.recipient;
    call_.text += part.text;
  }

  void close_call(Reply& reply) {
    const ReplyPart call = std::exchange(call_, {});
    if (call.recipient.empty()) return;
    if (const Json arguments = try_to_parse_json(call.text); arguments.is_object()) {
      const size_t prefix = call.recipient.starts_with(kHarmonyFunctions) ? kHarmonyFunctions.size() : 0;
      reply.calls.push_back({call.recipient.substr(prefix), json_text(arguments)});
    } else {
      reply.answer += call.text;
    }
  }

  ReplyParser parser_;
  ReplyPart call_;
};

}  // namespace

std::unique_ptr<ReplyReader> plain_reader(const Tokenizer& tokenizer) {
  return std::make_unique<PartReader>(ReplyParser(tokenizer));
}

std::unique_ptr<ReplyReader> harmony_reader(const Tokenizer& tokenizer, std::span<const Token> prompt) {
  return std::make_unique<PartReader>(ReplyParser(tokenizer, prompt));
}

}  // namespace trivet
