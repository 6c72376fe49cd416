// Replies that are a series of messages, as gpt-oss's and Muse's are.
#include <gtest/gtest.h>

#include "chat/dialects/harmony.h"
#include "chat/reply_replay.h"
#include "files/vocabulary/keys.h"
#include "fixtures/toy_vocabulary.h"

namespace trivet {
namespace {

/// With the faults of published files: the markers are user-defined, and "<|end|>" is the end of a turn.
Tokenizer toy_harmony() {
  Metadata metadata = toy_byte_level("gpt-4o");
  auto tokens = metadata.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  auto types = metadata.get<std::vector<int64_t>>(tokenizer_keys::kTypes);
  for (const std::string_view marker : harmony::kMarkers) {
    if (marker == harmony::kEnd) metadata.set(tokenizer_keys::kEndOfTurn, int64_t{std::ssize(tokens)});
    tokens.emplace_back(marker);
    types.push_back(static_cast<int64_t>(TokenType::UserDefined));
  }
  metadata.set(tokenizer_keys::kTokens, tokens);
  metadata.set(tokenizer_keys::kTypes, types);
  return Tokenizer(metadata);
}

class Harmony : public testing::Test {
 protected:
  /// As the command line and the C API read it.
  Reply without_request(std::string_view reply, const std::string& opening = "<|start|>assistant") const {
    const std::vector<Token> prompt = tokenizer_.encode("<|start|>user<|message|>Hi<|end|>" + opening);
    return read_whole_reply(*Dialect(tokenizer_, std::nullopt).reader(prompt), tokenizer_.encode(reply));
  }

  Tokenizer tokenizer_ = toy_harmony();
};

TEST_F(Harmony, OnlyReturnAndCallEndAReply) {
  for (const std::string_view marker : harmony::kMarkers) {
    EXPECT_EQ(tokenizer_.ends_reply(tokenizer_.encode(marker).at(0)),
              marker == "<|return|>" || marker == "<|call|>")
        << marker;
  }
}

TEST_F(Harmony, AMessageCannotSpellAMarker) {
  EXPECT_EQ(tokenizer_.encode("<|channel|>", {.parse_special = false}).size(), 11);
}

TEST_F(Harmony, AnalysisIsApartFromTheAnswer) {
  EXPECT_EQ(
      replay(ToyTemplate::GptOss,
             "<|channel|>analysis<|message|>你好<|end|><|start|>assistant<|channel|>commentary<|message|>"
             "Wait.<|end|><|start|>assistant<|channel|>final<|message|> analysis to=x"),
      (Reply{"你好", "Wait.\n\n analysis to=x"}));
}

TEST_F(Harmony, ARecipientMayStandBeforeOrAfterTheChannel) {
  const std::string header = "<|channel|>commentary to=functions.f <|constrain|>json<|message|>";
  EXPECT_EQ(replay(ToyTemplate::GptOss,
                   R"( to=functions.f<|channel|>commentary json<|message|>{"count": 10000000000000000001})"
                   "<|end|><|start|>assistant" +
                       header + "{}"),
            (Reply{.calls = {{"f", R"({"count":10000000000000000001})"}, {"f", "{}"}}}));
  EXPECT_EQ(replay(ToyTemplate::GptOss, "<|channel|>analysis<|message|>Hm" + header + "{}"),
            (Reply{"Hm", "", {{"f", "{}"}}}));
  EXPECT_EQ(replay(ToyTemplate::GptOss, header + R"({"text": )"), as_answer(R"({"text": )"));
  EXPECT_EQ(replay(ToyTemplate::GptOss, header, kOneTool, ReplyEnd::CutShort), Reply());
  EXPECT_EQ(replay(ToyTemplate::GptOss, header + "{}", "{}"), as_answer("{}"));
}

TEST_F(Harmony, WithoutARequestAMessageToAToolIsShownAsWritten) {
  EXPECT_EQ(without_request("<|channel|>analysis to=python<|constrain|>code<|message|>1 + 1"),
            (Reply{.calls = {{"python", "1 + 1"}}}));
}

TEST_F(Harmony, ThePromptMayOpenAMessage) {
  EXPECT_EQ(without_request("m", "<|start|>assistant<|channel|>analysis<|message|>H"), Reply{"m"});
  EXPECT_EQ(without_request("<|start|>assistant<|channel|>final<|message|>Yes", ""), as_answer("Yes"));
}

TEST_F(Harmony, AReplyThatBreaksTheFormatIsStillShown) {
  for (const std::string text : {" too plain", "a"})
    EXPECT_EQ(replay(ToyTemplate::GptOss, text), as_answer(text));
  EXPECT_EQ(replay(ToyTemplate::GptOss, "<|channel|>analysis<|message|>Hm<|channel|>final<|message|>Yes"),
            (Reply{"Hm", "Yes"}));
  EXPECT_EQ(replay(ToyTemplate::GptOss, "<|channel|>final Yes."), as_answer(" final Yes."));
  EXPECT_EQ(without_request("<|channel|>" + std::string(300, 'x')), as_answer(" " + std::string(300, 'x')));
}

TEST_F(Harmony, ACharacterThatIsCutOffStaysInItsMessage) {
  EXPECT_EQ(without_request("<|channel|>analysis<|message|>\xE4<|end|><|start|>assistant<|channel|>fin"),
            Reply{"\uFFFD"});
}

TEST(Muse, TheRecipientTellsAMessagesKind) {
  const std::string next = "<|eom|><|start|>assistant";
  EXPECT_EQ(
      replay(
          ToyTemplate::Muse,
          " to=self<|message|>Hm." + next + " to=user<|message|>Wait." + next +
              R"( to=f<|message|><atem:function_calls><atem:invoke name="f"></atem:invoke></atem:function_calls>)"),
      (Reply{"Hm.", "Wait.", {{"f", "{}"}}}));
}

}  // namespace
}  // namespace trivet
