// Random walks through each family's grammar, which its reader must understand.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "chat/reading/reply_opening.h"
#include "chat/toy_chat.h"
#include "fixtures/toy_vocabulary.h"

namespace trivet {
namespace {

const std::string kWalkTools = R"("tools": [
    {"function": {"name": "none"}},
    {"function": {"name": "book", "parameters": {"type": "object", "required": ["title", "seats", "class"],
        "properties": {"title": {"type": "string"}, "seats": {"type": "integer", "minimum": 1, "maximum": 12},
                       "class": {"enum": ["1", "true"]}, "note": {"anyOf": [{"$ref": "#/properties/class"}, {"type": "null"}]},
                       "meals": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2}}}}}])";

/// Without these, a walk would hardly ever leave a stretch of free text.
const std::vector<std::string> kWaysOut{
    "</think>", "</parameter>",   "</parameter>\n<", "</arg_value><", "</atem:parameter><",
    "</",       "parameter>\n</", "parameter>\n<",   "invoke>",       "\"}",
    "\",",      "</param><",      "/function>"};

class ReplyWalk : public testing::TestWithParam<int> {
 protected:
  static constexpr int kWalks = 6;

  Reply walk(const std::string& fields, int seed) {
    constexpr size_t kLongestWalk = 20'000;
    const PreparedChat chat = prepare_toy_chat(format_, "{" + fields + "}");
    std::mt19937 random(seed);
    std::vector<Token> tokens;
    for (Token token = 0;;) {
      token = pick(*chat.filter, random);
      if (token == kNoToken) throw std::runtime_error("the walk is stuck after " + tokenizer_.decode(tokens));
      if (tokenizer_.ends_reply(token)) break;
      chat.filter->accept(token);
      tokens.push_back(token);
      if (tokens.size() == kLongestWalk) throw std::runtime_error("the walk does not end");
    }
    try {
      return read_whole_reply(*chat.reader, tokens);
    } catch (const std::exception& error) {
      throw std::runtime_error(error.what() +
                               (": " + json_text(tokenizer_.decode(tokens, {.spell_special = true}))));
    }
  }

  Token pick(TokenFilter& filter, std::mt19937& random) const {
    std::vector<Token> allowed = filter.allowed();
    const auto any = static_cast<Token>(random() % tokenizer_.size());
    EXPECT_EQ(filter.allows(any), std::ranges::count(allowed, any) == 1) << any;
    std::vector<Token> ways_out = allowed;
    std::erase_if(ways_out, [&](Token token) {
      // Runs of "a" are tokens too. Preferring them would repeat the name of an unlisted argument.
      const std::string_view piece = tokenizer_.piece(token);
      return (piece.size() == 1 && piece != "\"") || piece.starts_with("aa");
    });
    if (!ways_out.empty() && random() % 2 == 0) allowed = ways_out;
    return allowed.empty() ? kNoToken : allowed[random() % allowed.size()];
  }

  static void expect_booking(const ToolCall& call) {
    const Json arguments = parse_json(call.arguments);
    SCOPED_TRACE(call.arguments);
    EXPECT_EQ(call.name, "book");
    EXPECT_TRUE(arguments.at("title").is_string());
    EXPECT_TRUE(arguments.at("seats").is_number_integer() && arguments["seats"] >= 1 &&
                arguments["seats"] <= 12);
    EXPECT_TRUE(arguments.at("class") == "1" || arguments["class"] == "true");
    EXPECT_THAT(arguments.value("note", Json()), testing::AnyOf(Json("1"), Json("true"), Json()));
    const Json meals = arguments.value("meals", Json::array());
    EXPECT_TRUE(meals.is_array() && meals.size() <= 2);
  }

  Metadata metadata_ = toy_chat_model(static_cast<ToyTemplate>(GetParam()), kWaysOut);
  Tokenizer tokenizer_{metadata_};
  ChatFormat format_{tokenizer_, metadata_};
};

TEST_P(ReplyWalk, ANamedToolIsCalledOnce) {
  for (int seed = 0; seed < kWalks; ++seed) {
    const Reply reply = walk(kWalkTools + R"(, "tool_choice": {"function": {"name": "book"}})", seed);
    ASSERT_EQ(reply.calls.size(), 1U) << testing::PrintToString(reply);
    EXPECT_EQ(reply.answer, "");
    expect_booking(reply.calls[0]);
  }
}

TEST_P(ReplyWalk, ARequiredCallMayBeOfAnyTool) {
  std::set<std::string> called;
  for (int seed = 0; seed < kWalks; ++seed) {
    const Reply reply = walk(kWalkTools + R"(, "tool_choice": "required")", seed);
    ASSERT_FALSE(reply.calls.empty()) << testing::PrintToString(reply);
    EXPECT_EQ(reply.answer, "");
    for (const ToolCall& call : reply.calls) {
      called.insert(call.name);
      if (call != ToolCall{"none", "{}"}) expect_booking(call);
    }
  }
  EXPECT_THAT(called, testing::ElementsAre("book", "none"));
}

TEST_P(ReplyWalk, AnAnswerMeetsItsSchemaAfterAnyReasoning) {
  const std::string format = R"("response_format": {"type": "json_object", "schema": {"enum": [[1], "é"]}})";
  for (int seed = 0; seed < kWalks; ++seed)
    EXPECT_THAT(json_text(parse_json(walk(format, seed).answer)), testing::AnyOf("[1]", "\"é\""));
}

TEST_P(ReplyWalk, TheModelsOwnCallIsAdmittedInAnyOrderAndReadBack) {
  const Dialect dialect(tokenizer_, ChatTemplate::of(metadata_));
  if (dialect.syntax().frame().messages != nullptr)
    GTEST_SKIP() << "write_calls() leaves out a message's header";
  const std::array calls{ToolCall{
      "book",
      R"({"class":"1","note":null,"title":"5 </parameter> or </arg_value>\nand <parameter=seats>","seats":2})"}};
  const PreparedChat chat = prepare_toy_chat(format_, "{" + kWalkTools + R"(, "tool_choice": "required"})");
  const bool is_thinking = dialect.opening(chat.prompt, "").thinking == Thinking::Started;
  const std::vector<Token> tokens =
      tokenizer_.encode((is_thinking ? "</think>" : "") + dialect.write_calls(calls));
  for (const Token& token : tokens) {
    ASSERT_TRUE(chat.filter->allows(token)) << tokenizer_.decode({tokens.data(), &token + 1});
    chat.filter->accept(token);
  }
  EXPECT_TRUE(chat.filter->allows(kToyEos));
  EXPECT_EQ(read_whole_reply(*chat.reader, tokens), (Reply{.calls = {calls[0]}}));
}

TEST(ReplyGrammar, AModelThatDoesNotThinkCannotLeaveItsSchemaThroughAThought) {
  const Metadata metadata = toy_chat_model("{% for m in messages %}{{ m.content }}{% endfor %}", {});
  const Tokenizer tokenizer(metadata);
  const ChatFormat format(tokenizer, metadata);
  const PreparedChat chat = prepare_toy_chat(format, R"({"response_format": {"type": "json_object"}})");
  EXPECT_TRUE(chat.filter->allows(tokenizer.encode("{").back()));
  EXPECT_FALSE(chat.filter->allows(tokenizer.encode("<").back()));
}

INSTANTIATE_TEST_SUITE_P(Families, ReplyWalk, testing::Range(0, kToyTemplates));

}  // namespace
}  // namespace trivet
