#include "chat/reply_replay.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "chat/prompt/prompt_limit.h"
#include "chat/reading/reply_opening.h"
#include "files/vocabulary/keys.h"
#include "server/protocols/openai/chat_request.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

/// Adds the words of each cutting to `model`'s vocabulary, which has a token for each byte.
std::vector<std::vector<Token>> cut_everywhere(std::string_view text, Metadata& model) {
  const Tokenizer plain(model);
  auto spellings = model.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  const std::vector<Token> bytes = plain.encode(text, {.add_bos = false});
  std::vector<std::vector<Token>> cuttings{bytes};
  for (size_t cut = 0; cut < bytes.size(); ++cut) {
    std::vector<Token>& tokens = cuttings.emplace_back();
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (plain.piece(bytes[i]).empty()) {
        tokens.push_back(bytes[i]);
        continue;
      }
      if (i == 0 || i == cut || tokens.back() < plain.size()) {
        tokens.push_back(static_cast<Token>(spellings.size()));
        spellings.emplace_back();
      }
      spellings.back() += spellings[bytes[i]];
    }
  }
  auto types = model.get<std::vector<int64_t>>(tokenizer_keys::kTypes);
  types.resize(spellings.size(), static_cast<int64_t>(TokenType::Normal));
  model.set(tokenizer_keys::kTokens, spellings);
  model.set(tokenizer_keys::kTypes, types);
  return cuttings;
}

Reply checked_sum(const std::vector<ReplyEvent>& events) {
  using enum ReplyEvent::Kind;
  Reply reply;
  bool is_in_call = false;
  for (const ReplyEvent& event : events) {
    EXPECT_EQ(valid_utf8_prefix(event.text), event.text.size()) << event.text;
    EXPECT_EQ(is_in_call,
              event.kind == CallArguments || event.kind == CallEnd || event.kind == CallAbandoned);
    if (event.kind == CallAbandoned) {
      EXPECT_FALSE(Json::accept(reply.calls.back().arguments)) << "a client might run it";
    }
    is_in_call = event.kind == CallStart || event.kind == CallArguments;
    reply.add(event);
  }
  EXPECT_FALSE(is_in_call);
  return reply;
}

}  // namespace

const std::string kOneTool = R"({"tools": [{"function": {"name": "f", "parameters": {"properties": {
    "text": {"type": "string"}, "body": {"type": "string"}, "count": {"type": "integer"}, "flag": {"type": "boolean"},
    "list": {"type": "array"}, "maybe": {"anyOf": [{"$ref": "#/properties/text"}, {"type": "null"}]}, "any": {},
    "mixed": {"enum": ["1", 2]}}}}}]})";

Reply replay(const Metadata& model, std::string_view text, std::string_view request, ReplyEnd end) {
  constexpr std::string_view kMessages = R"([{"role": "user", "content": "Hi"}])";
  // Firefunction's template needs the last two.
  const ChatOptions options{.variables = R"({"tools": [], "functions": "", "datetime": ""})"};
  Metadata metadata = model;
  const std::vector<std::vector<Token>> cuttings = cut_everywhere(text, metadata);
  const Tokenizer tokenizer(metadata);
  const std::optional<ChatTemplate> chat_template = ChatTemplate::of(metadata);
  const Dialect dialect(tokenizer, chat_template);
  const std::vector<Token> prompt =
      encode_prompt(tokenizer, chat_template->render_json(kMessages, options), SIZE_MAX);
  Json fields = parse_json(request);
  fields["messages"] = parse_json(kMessages);
  const CallReading calls{&dialect.syntax(),
                          std::make_shared<const OfferedTools>(read_openai_chat(Fields(fields, "")).offer)};
  const ReplyOpening opening = dialect.opening(prompt, "");

  std::optional<Reply> first;
  for (const std::vector<Token>& tokens : cuttings) {
    const std::unique_ptr<ReplyReader> reader = dialect.reader(opening, calls);
    std::vector<ReplyEvent> events;
    for (const Token token : tokens) reader->push(token, events);
    reader->finish(end, events);
    const Reply reply = checked_sum(events);
    if (!first) first = reply;
    EXPECT_EQ(reply, *first) << "cutting " << &tokens - cuttings.data() << " of " << text;
    if (reply != *first) break;
  }
  return *first;
}

}  // namespace trivet
