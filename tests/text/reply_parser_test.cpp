#include "chat/reply_parser.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "format/tokenizer_keys.h"
#include "text/harmony.h"
#include "text/toy_vocabulary.h"

namespace trivet {
namespace {

using testing::ElementsAre;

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
  /// Each message that has text, as "kind recipient: text".
  std::vector<std::string> messages(std::string_view reply,
                                    std::string_view opening = "<|start|>assistant") const {
    ReplyParser parser(tokenizer_,
                       tokenizer_.encode("<|start|>user<|message|>Hi<|end|>" + std::string(opening)));
    std::vector<std::string> found;
    int last = -1;
    const auto add = [&](const ReplyPart& part) {
      constexpr std::array kNames{"answer", "reasoning", "call "};
      if (part.text.empty()) return;
      if (part.message != last)
        found.push_back(fmt::format("{}{}: ", kNames.at(static_cast<int>(part.kind)), part.recipient));
      last = part.message;
      found.back() += part.text;
    };
    for (const Token token : tokenizer_.encode(reply)) add(parser.push(token));
    add(parser.finish());
    return found;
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
  EXPECT_THAT(messages("<|channel|>analysis<|message|>Hm, "
                       "你好.<|end|><|start|>assistant<|channel|>final<|message|> analysis to=x"),
              ElementsAre("reasoning: Hm, 你好.", "answer:  analysis to=x"));
}

TEST_F(Harmony, ARecipientMayStandBeforeOrAfterTheChannel) {
  EXPECT_THAT(messages(" to=functions.f<|channel|>commentary json<|message|>{}"),
              ElementsAre("call functions.f: {}"));
  EXPECT_THAT(messages("<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant<|channel|>analysis "
                       "to=python<|constrain|>code<|message|>1"),
              ElementsAre("answer: Wait.", "call python: 1"));
}

TEST_F(Harmony, ThePromptMayOpenAMessage) {
  EXPECT_THAT(messages("Hm", "<|start|>assistant<|channel|>analysis<|message|>"),
              ElementsAre("reasoning: Hm"));
  EXPECT_THAT(messages("<|start|>assistant<|channel|>final<|message|>Yes", ""), ElementsAre("answer: Yes"));
}

TEST_F(Harmony, AReplyThatBreaksTheFormatIsStillShown) {
  EXPECT_THAT(messages(" too plain"), ElementsAre("answer:  too plain"));
  EXPECT_THAT(messages("<|channel|>analysis<|message|>Hm<|channel|>final<|message|>Yes"),
              ElementsAre("reasoning: Hm", "answer: Yes"));
  EXPECT_THAT(messages("<|channel|>" + std::string(300, 'x')),
              ElementsAre("answer:  " + std::string(300, 'x')));
}

TEST_F(Harmony, ACharacterThatIsCutOffStaysInItsMessage) {
  EXPECT_THAT(messages("<|channel|>analysis<|message|>\xE4<|end|><|start|>assistant<|channel|>fin"),
              ElementsAre("reasoning: \uFFFD"));
}

TEST(ReplyParser, OnlyAChatReplyLosesSentencePiecesSpace) {
  const Tokenizer tokenizer(toy_sentence_piece());
  const Token word = tokenizer.encode("a", {.add_bos = false}).at(0);
  EXPECT_EQ(ReplyParser(tokenizer).push(word).text, " a");
  ReplyParser reply(tokenizer, std::vector{kToyBos});
  EXPECT_EQ(reply.push(kToyUser).text, "");
  EXPECT_EQ(reply.push(word).text, "a");
  EXPECT_EQ(reply.push(word).text, " a");
}

}  // namespace
}  // namespace trivet
