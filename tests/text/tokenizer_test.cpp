#include "text/tokenizer/tokenizer.h"

#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "files/vocabulary/keys.h"
#include "fixtures/toy_vocabulary.h"
#include "text/small_stack.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr EncodeOptions kPlain{.add_bos = false, .parse_special = false};

class EveryKind : public testing::TestWithParam<std::string> {
 protected:
  Tokenizer tokenizer_{GetParam() == "spm" ? toy_sentence_piece() : toy_byte_level(GetParam())};
};

TEST_P(EveryKind, InvalidUtf8RoundTrips) {
  constexpr std::string_view kBytes{"aa  \n1<\0\x80\xA0\xBD\xC3\xE4\xED\xF0\x9F\xFF", 17};
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string text(random() % 20, ' ');
    for (char& byte : text) byte = kBytes[random() % kBytes.size()];
    ASSERT_EQ(tokenizer_.decode(tokenizer_.encode(text)), text);
  }
}

// Quadratic work on any of these would take many minutes.
TEST_P(EveryKind, LongRunsNeedLittleStack) {
  run_with_stack(256 << 10, [&] {
    for (const char* unit : {"a", "A", " ", " \n", "7", "!", "中A", "\xFF", "<|user|", "\u0301\u0316"}) {
      std::string text;
      while (text.size() < 500'000) text += unit;
      text += "\x01";
      // NFC puts the marks in another order, so sizes are compared.
      EXPECT_EQ(tokenizer_.decode(tokenizer_.encode(text)).size(), text.size()) << unit;
    }
  });
}

TEST_P(EveryKind, ControlTokensAreReadOnRequestAndUserDefinedOnesAlways) {
  const std::string text = "<|user|><think>";
  EXPECT_THAT(tokenizer_.encode(text, {.add_bos = false}), ElementsAre(kToyUser, kToyThink));
  EXPECT_EQ(tokenizer_.decode(tokenizer_.encode(text)), "<think>");
  EXPECT_EQ(tokenizer_.encode(text, kPlain).back(), kToyThink);
  EXPECT_EQ(tokenizer_.decode(tokenizer_.encode(text, kPlain)), text);
}

TEST_P(EveryKind, ALimitRefusesExactlyTheTextsThatPassIt) {
  for (const std::string& text :
       {std::string("<|user|>a aa\xFF<think>"), std::string(9001, 'a'), std::string()}) {
    const std::vector<Token> tokens = tokenizer_.encode(text);
    const MarkedText marked(text);
    EXPECT_EQ(tokenizer_.encode_within(tokens.size(), text), tokens);
    EXPECT_EQ(tokenizer_.encode_marked_within(tokens.size(), marked, true), tokens);
    if (tokens.empty()) continue;
    for (const size_t limit : {size_t{0}, tokens.size() / 3, tokens.size() - 1}) {
      EXPECT_EQ(tokenizer_.encode_within(limit, text), std::nullopt);
      EXPECT_EQ(tokenizer_.encode_marked_within(limit, marked, true), std::nullopt);
    }
  }
}

TEST_P(EveryKind, DecodingKeepsLeadingSpacesAndSpellsControlTokensOnRequest) {
  for (const char* text : {"a", " a", "  a", " ", " 1", "a<|user|>", " <|user|></s>"}) {
    EXPECT_EQ(tokenizer_.decode(tokenizer_.encode(text, {.add_bos = false}), {.spell_special = true}), text);
  }
}

INSTANTIATE_TEST_SUITE_P(Tokenizer, EveryKind,
                         testing::Values("gpt-2", "smollm", "llama-bpe", "qwen2", "tekken", "tekken-num3",
                                         "deepseek-llm", "spm"));

TEST(Tokenizer, AReplyLosesSentencePiecesSpaceAndNoOther) {
  const Tokenizer pieces(toy_sentence_piece());
  const Token word = pieces.encode("a", kPlain).at(0);
  EXPECT_EQ(pieces.piece(word), " a");
  EXPECT_EQ(pieces.first_piece(word), "a");
  EXPECT_EQ(pieces.decode(std::vector{kToyBos, word, word}), "a a");

  const Tokenizer bytes(toy_byte_level("qwen2"));
  EXPECT_EQ(bytes.first_piece(bytes.encode(" ", kPlain).at(0)), " ");
}

TEST(Tokenizer, AddsTheEndsThatTheModelAsksFor) {
  Metadata metadata = toy_byte_level("llama-bpe");
  EXPECT_THAT(Tokenizer(metadata).encode(""), ElementsAre(kToyBos));
  EXPECT_THAT(Tokenizer(metadata).encode("<s>"), ElementsAre(kToyBos));
  metadata.set(keys::kAddBos, false);
  metadata.set(keys::kAddEos, true);
  EXPECT_THAT(Tokenizer(metadata).encode(""), ElementsAre(kToyEos));
  EXPECT_THAT(Tokenizer(metadata).encode("", kPlain), ElementsAre());
}

TEST(Tokenizer, KnowsEveryEndOfAReply) {
  Metadata metadata = toy_byte_level("qwen2");
  metadata.set(keys::kEos, int64_t{10});
  metadata.set(keys::kEndOfTurn, int64_t{11});
  metadata.set(keys::kEndTokens, std::vector<int64_t>{12});
  const Tokenizer tokenizer(metadata);
  for (const Token token : {kToyEos, 10, 11, 12}) EXPECT_TRUE(tokenizer.ends_reply(token)) << token;
  for (const Token token : {kToyBos, kToyUser, 13}) EXPECT_FALSE(tokenizer.ends_reply(token)) << token;
}

TEST(Tokenizer, NamesWhatIsWrongWithAVocabulary) {
  const auto expect_refusal = [](Metadata metadata, const char* key, Metadata::Value value,
                                 const char* cause) {
    metadata.set(key, std::move(value));
    EXPECT_THAT([&] { return Tokenizer(metadata); }, ThrowsMessage<Error>(HasSubstr(cause)));
  };
  const Metadata bytes = toy_byte_level("qwen2");
  expect_refusal(bytes, keys::kPreTokenizer, std::string("novel"), "pre-tokenizer 'novel'");
  expect_refusal(bytes, keys::kModel, std::string("rwkv"), "tokenizer 'rwkv'");
  expect_refusal(bytes, keys::kModel, std::string("none"), "no tokenizer");
  expect_refusal(bytes, keys::kBos, int64_t{9999}, "bos_token_id is 9999");
  expect_refusal(bytes, keys::kTypes, std::vector<int64_t>{1}, "1 token types");
  expect_refusal(bytes, keys::kMerges, std::vector<std::string>{"aa"}, "merge 'aa'");
  expect_refusal(toy_sentence_piece(), keys::kScores, std::vector<double>{1}, "a score for each");
  EXPECT_THAT([&] { Tokenizer(bytes).piece(9999); }, ThrowsMessage<Error>(HasSubstr("no token 9999")));
}

}  // namespace
}  // namespace trivet
