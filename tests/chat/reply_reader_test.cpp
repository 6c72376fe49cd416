// Reasoning, answers and streams, replayed with a token boundary at every byte.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "chat/reply_grammar.h"
#include "chat/reply_replay.h"
#include "fixtures/toy_vocabulary.h"
#include "support/repeated.h"

namespace trivet {
namespace {

const std::string kJsonCall =
    "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"text\": \"é😀\"}}\n</tool_call>";
const ToolCall kParsedCall{"f", R"({"text":"é😀"})"};

TEST(ReplyReader, ReasoningAnswerAndCallsComeApart) {
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>\n你好\n</think>\n\n1 < 2 😀\n"), (Reply{"你好", "1 < 2 😀\n"}));
  EXPECT_EQ(
      replay(ToyTemplate::Qwen3, "<think>\n\n</think>\n\nWait.\n" + kJsonCall + "\n" + kJsonCall + "\nDone."),
      (Reply{"", "Wait.\nDone.", {kParsedCall, kParsedCall}}));
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<thin ice <think>"), as_answer("<thin ice <think>"));
  EXPECT_EQ(replay(ToyTemplate::Qwen3, kJsonCall, "{}"), as_answer(kJsonCall));
}

TEST(ReplyReader, ThinkTagsAreTheTemplatesOwn) {
  EXPECT_EQ(replay(ToyTemplate::Qwen35, "Hm.\n</think>\n\nYes."), (Reply{"Hm.", "Yes."}));
  EXPECT_EQ(replay(ToyTemplate::Qwen35, "<think>Hm.</think></think>Yes."), (Reply{"Hm.", "Yes."}));
  EXPECT_EQ(replay(ToyTemplate::Mistral, "[THINK]Hm.[/THINK]<think>"), (Reply{"Hm.", "<think>"}));
  EXPECT_EQ(replay(ToyTemplate::Gemma4, "<|channel>thought\nHm.\n<channel|>Yes."), (Reply{"Hm.", "Yes."}));
}

TEST(ReplyReader, ThinkTagsThatAreControlTokensCountWithoutARequest) {
  const Metadata metadata = toy_chat_model(ToyTemplate::DeepSeek4);
  const Tokenizer tokenizer(metadata);
  const Dialect dialect(tokenizer, ChatTemplate::of(metadata));
  EXPECT_EQ(
      read_whole_reply(*dialect.reader(tokenizer.encode("Hi<think>")), tokenizer.encode("Hm.</think>Yes.")),
      (Reply{"Hm.", "Yes."}));
}

TEST(ReplyReader, AnAnswerKeepsItsIndentation) {
  for (const std::string text : {"    a = 1\n    b = 2\n", "\n\ta", " a", "  "}) {
    EXPECT_EQ(replay(ToyTemplate::Qwen3, text), as_answer(text));
    EXPECT_EQ(replay(ToyTemplate::Qwen3, text, "{}"), as_answer(text));
  }
  EXPECT_EQ(replay(ToyTemplate::Qwen35, "</think>\n\n    a = 1"), as_answer("    a = 1"));
}

TEST(ReplyReader, ACallInAThoughtCountsOnlyIfTheModelEndsItsReplyWithIt) {
  const std::string thought = "Hm.\n" + kJsonCall;
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>" + thought + "\n"), (Reply{"Hm.", "", {kParsedCall}}));
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>" + thought, kOneTool, ReplyEnd::CutShort), Reply{thought});
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>" + thought + "</think>No."), (Reply{thought, "No."}));
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>" + thought + "\n</think>\n"),
            (Reply{"Hm.", "", {kParsedCall}}));
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>" + thought + "</think>", kOneTool, ReplyEnd::CutShort),
            Reply{thought});
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>" + thought + " No."), Reply{thought + " No."});
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<think>Cut off </thi"), Reply{"Cut off </thi"});
}

TEST(ReplyReader, ACallThatIsCutAnywhereIsWholeOrText) {
  const std::string value = repeated("0123456789", 14);
  for (const auto& [family, text] : std::vector<std::pair<ToyTemplate, std::string>>{
           {ToyTemplate::Qwen3, R"(<tool_call>{"name": "f", "arguments": {"text": ")" + value +
                                    R"(", "count": 12}}</tool_call>)"},
           {ToyTemplate::Glm,
            "<tool_call>f<arg_key>text</arg_key><arg_value>" + value +
                "</arg_value><arg_key>count</arg_key><arg_value>12</arg_value></tool_call>"}}) {
    const Metadata metadata = toy_chat_model(family);
    const Tokenizer tokenizer(metadata);
    const ChatFormat format(tokenizer, metadata);
    for (size_t size = 1; size <= text.size(); ++size) {
      const Reply reply = read_whole_reply(*prepare_toy_chat(format, kOneTool).reader,
                                           tokenizer.encode(text.substr(0, size)), ReplyEnd::CutShort);
      const Reply whole = as_call(R"({"text":")" + value + R"(","count":12})");
      ASSERT_EQ(reply, size == text.size() || reply == whole ? whole : as_answer(text.substr(0, size)));
    }
  }
}

/// The events of a reply that has not ended.
std::vector<ReplyEvent> events_so_far(ToyTemplate family, const std::string& text) {
  const Metadata metadata = toy_chat_model(family);
  const Tokenizer tokenizer(metadata);
  const ChatFormat format(tokenizer, metadata);
  const PreparedChat chat = prepare_toy_chat(format, kOneTool);
  std::vector<ReplyEvent> events;
  for (const Token token : tokenizer.encode(text, {.add_bos = false})) chat.reader->push(token, events);
  return events;
}

TEST(ReplyReader, LongArgumentsStreamAndShortOnesWait) {
  const std::string value = repeated("line\n", 40) + "end";
  for (const auto& [family, opening] : std::vector<std::pair<ToyTemplate, std::string>>{
           {ToyTemplate::Qwen3, R"(<tool_call>{"name": "f", "arguments": {"maybe": ")"},
           {ToyTemplate::Qwen35, "</think><tool_call>\n<function=f>\n<parameter=maybe>\n"},
           {ToyTemplate::Llama3, R"({"name": "f", "parameters": {"maybe": ")"},
           {ToyTemplate::GptOss, R"( to=functions.f<|message|>{"maybe": ")"},
           {ToyTemplate::Gemma4, R"(<|tool_call>call:f{maybe:<|"|>)"},
           {ToyTemplate::Lfm2, "<|tool_call_start|>[f(maybe='"}}) {
    EXPECT_THAT(events_so_far(family, opening + "short"), testing::IsEmpty());
    Reply reply;
    for (const ReplyEvent& event : events_so_far(family, opening + value)) reply.add(event);
    EXPECT_EQ(reply, as_call(R"({"maybe":")" + repeated("line\\n", 40) + "end"));
  }
}

TEST(ReplyReader, AStreamedCallThatGoesWrongIsAbandoned) {
  const std::string text = R"(So <tool_call>{"name": "f", "arguments": {"text": ")" + repeated("é", 70) +
                           R"("}, "zone": 1}</tool_call>)";
  EXPECT_EQ(replay(ToyTemplate::Qwen3, text), as_answer(text));
  EXPECT_THAT(events_so_far(ToyTemplate::Qwen3, text),
              testing::Contains(testing::Field(&ReplyEvent::kind, ReplyEvent::Kind::CallAbandoned)));
}

TEST(ReplyReader, EndlessTagsStayText) {
  for (const std::string stretch : {"<tool_call>", "<tool_call><function=f><parameter=text>", "{\n", "\n"}) {
    const std::string text = repeated(stretch, 1000) + ".";
    const Metadata metadata = toy_chat_model(ToyTemplate::Qwen3);
    const Tokenizer tokenizer(metadata);
    const ChatFormat format(tokenizer, metadata);
    EXPECT_TRUE(read_whole_reply(*prepare_toy_chat(format, kOneTool).reader, tokenizer.encode(text)) ==
                as_answer(text))
        << stretch;
  }
}

TEST(ReplyReader, BrokenCharactersAreReplaced) {
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "x\xF0\x9F\x98"), as_answer("x\uFFFD"));
}

TEST(ReplyReader, OnlyANewChatReplyLosesSentencePiecesSpace) {
  const Tokenizer tokenizer(toy_sentence_piece());
  const Token word = tokenizer.encode("a", {.add_bos = false}).at(0);
  const std::vector tokens{kToyUser, word, word};
  EXPECT_EQ(read_whole_reply(*plain_reader(tokenizer), tokens).answer, " a a");
  EXPECT_EQ(read_whole_reply(*Dialect(tokenizer, std::nullopt).reader(std::vector{kToyBos}), tokens).answer,
            "a a");
}

/// The reply to a prompt that ends with `continued`.
Reply continuation(const std::string& continued, const std::string& text) {
  const Metadata metadata = toy_chat_model(ToyTemplate::Qwen3);
  const Tokenizer tokenizer(metadata);
  const Dialect dialect(tokenizer, ChatTemplate::of(metadata));
  const GrammarVocabulary vocabulary(tokenizer);
  const ReplyRules rules{.offer = {.tools = {{"f", std::make_shared<const Json>(Json::object())}}},
                         .continued = continued};
  const PreparedReply reply = prepare_reply(dialect, vocabulary, tokenizer.encode("Hi:" + continued), rules);
  return read_whole_reply(*reply.reader, tokenizer.encode(text));
}

TEST(ReplyReader, AContinuedMessageIsNotRepeated) {
  EXPECT_EQ(continuation("Ahoy ", " <think>"), as_answer(" <think>"));
  EXPECT_EQ(continuation("1 <", " 2"), as_answer(" 2"));
  EXPECT_EQ(continuation("<think>Hm", ", so.</think>Yes."), (Reply{", so.", "Yes."}));
  EXPECT_EQ(continuation(R"(So. <tool_call>{"name": "f", )", R"("arguments": {}}</tool_call>)"),
            as_call("{}"));
}

}  // namespace
}  // namespace trivet
