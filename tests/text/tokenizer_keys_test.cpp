// What each tokenizer.* key of a GGUF file does, and what stands in for one that a converter left out.
#include "files/vocabulary/keys.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "files/vocabulary/repairs.h"
#include "fixtures/toy_vocabulary.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Metadata with_key(Metadata metadata, const std::string& key, Metadata::Value value) {
  metadata.set(key, std::move(value));
  return metadata;
}

/// Spells the token `id`, and adds tokens up to it if there are too few.
void respell(Metadata& metadata, size_t id, const std::string& spelling, TokenType type) {
  auto tokens = metadata.get<std::vector<std::string>>(keys::kTokens);
  auto types = metadata.get<std::vector<int64_t>>(keys::kTypes);
  tokens.resize(std::max(tokens.size(), id + 1));
  types.resize(tokens.size(), static_cast<int64_t>(TokenType::Unused));
  tokens[id] = spelling;
  types[id] = static_cast<int64_t>(type);
  metadata.set(keys::kScores, std::vector<double>(tokens.size()));
  metadata.set(keys::kTokens, tokens);
  metadata.set(keys::kTypes, types);
}

/// The text as the model sees it, with SentencePiece's added spaces.
std::string as_seen(const Metadata& metadata, std::string_view text) {
  const Tokenizer tokenizer(metadata);
  std::string seen;
  for (const Token token : tokenizer.encode(text, {.add_bos = false}))
    seen.append(tokenizer.piece(token)).append(tokenizer.control_spelling(token));
  return seen;
}

TEST(TokenizerKeys, NormalizersAreAppliedWhenTrueAndNotWhenFalse) {
  const std::string text = "E\u0301\u0130\xFF";
  const Metadata qwen = toy_byte_level("qwen2");
  EXPECT_EQ(as_seen(qwen, text), "\u00C9\u0130\xFF");
  EXPECT_EQ(as_seen(with_key(qwen, keys::kNormalizerNfc, false), text), text);
  for (const Metadata& plain :
       {toy_byte_level("gpt-2"), with_key(toy_sentence_piece(), keys::kAddSpace, false)}) {
    EXPECT_EQ(as_seen(with_key(plain, keys::kLowercase, false), text), text);
    EXPECT_EQ(as_seen(with_key(plain, keys::kNormalizerNfc, true), text), "\u00C9\u0130\xFF");
    EXPECT_EQ(as_seen(with_key(plain, keys::kLowercase, true), text), "e\u0301i\u0307\xFF");
    EXPECT_EQ(as_seen(with_key(plain, keys::kStripAccents, true), text), "EI\xFF");
  }
}

TEST(TokenizerKeys, NfcComposesAcrossAnyPlaceOfALongText) {
  const Metadata qwen = toy_byte_level("qwen2");
  for (size_t lead = 4090; lead < 4100; ++lead)
    EXPECT_EQ(as_seen(qwen, std::string(lead, '!') + "e\u0301"), std::string(lead, '!') + "\u00E9");
}

TEST(TokenizerKeys, SentencePiecesSpacesFollowTheFile) {
  const Metadata pieces = toy_sentence_piece();
  const auto with_scheme = [&](const char* scheme) {
    return as_seen(with_key(pieces, keys::kMetaspaceScheme, std::string(scheme)), "a<|user|>a<|user|> a");
  };
  EXPECT_EQ(as_seen(pieces, "a<|user|>a<|user|> a"), " a<|user|> a<|user|>  a");
  EXPECT_EQ(with_scheme("always"), " a<|user|> a<|user|> a");
  EXPECT_EQ(with_scheme("first"), " a<|user|>a<|user|> a");
  EXPECT_EQ(with_scheme("never"), "a<|user|>a<|user|> a");
  EXPECT_EQ(as_seen(with_key(pieces, keys::kCollapseSpaces, true), "  a   a "), " a a");
  EXPECT_EQ(as_seen(with_key(pieces, keys::kCollapseSpaces, false), "a  a "), " a  a ");
}

TEST(TokenizerKeys, Phi3sMarkersTakeTheTemplatesWhiteSpaceButNotAMessages) {
  const Metadata phi = with_key(toy_sentence_piece(), "general.name", std::string("Phi 3.5 Mini"));
  EXPECT_EQ(as_seen(phi, "<s>\n<|user|>\n a"), "<s> \n<|user|> a");
  MarkedText chat("<|user|>\n");
  chat.append("\ta", /*quoted=*/true);
  const Tokenizer tokenizer(phi);
  EXPECT_EQ(tokenizer.decode(tokenizer.encode_marked_within(SIZE_MAX, chat, false).value()), "\ta");
}

TEST(TokenizerKeys, ScoresMayBeIntegers) {
  const Metadata pieces = toy_sentence_piece();
  std::vector<int64_t> scores(pieces.get<std::vector<double>>(keys::kScores).size());
  scores[scores.size() - 4] = 1;  // "aa", which now goes before "▁a".
  const Tokenizer tokenizer(with_key(pieces, keys::kScores, scores));
  EXPECT_EQ(tokenizer.piece(tokenizer.encode("aa").back()), "aa");
}

TEST(TokenizerKeys, NamedAndListedEndsCountAndIdsPastTheVocabularyDoNot) {
  const Metadata bytes = toy_byte_level("qwen2");
  for (const char* key :
       {keys::kFimPadding, keys::kFimRepository, keys::kFimSeparator, keys::kEndOfMessage}) {
    EXPECT_TRUE(Tokenizer(with_key(bytes, key, int64_t{0})).ends_reply(0)) << key;
    EXPECT_FALSE(Tokenizer(with_key(bytes, key, int64_t{9999})).ends_reply(9999)) << key;
  }
  const std::vector<int64_t> ids{0, 9999, 20};
  EXPECT_TRUE(Tokenizer(with_key(bytes, keys::kOllamaEndTokens, ids)).ends_reply(20));
  const Tokenizer suppressing(with_key(bytes, keys::kSuppressed, ids));
  EXPECT_TRUE(std::ranges::equal(suppressing.suppressed_tokens(), std::vector{0, 20}));
}

TEST(TokenizerKeys, AUsualMarkerEndsAReplyWhateverItsTypeButTheHtmlTagDoesNot) {
  for (const TokenType type : {TokenType::Control, TokenType::UserDefined, TokenType::Normal}) {
    for (const std::string marker : {"<|file_sep|>", "<|im_end|>", "<reponame>", "[EOT]", "[e~[", "</s>"}) {
      Metadata metadata = toy_byte_level("qwen2");
      respell(metadata, 300, marker, type);
      EXPECT_EQ(Tokenizer(metadata).ends_reply(300), marker != "</s>" || type != TokenType::Normal) << marker;
    }
  }
}

TEST(TokenizerKeys, WhatCannotBeComputedIsRefusedByName) {
  const Metadata bytes = toy_byte_level("qwen2");
  const auto expect_refusal = [&](const std::string& key, const Metadata::Value& on,
                                  const Metadata::Value& off) {
    EXPECT_THAT([&] { return Tokenizer(with_key(bytes, key, on)); }, ThrowsMessage<Error>(HasSubstr(key)));
    EXPECT_EQ(as_seen(with_key(bytes, key, off), "a"), "a");
  };
  expect_refusal("tokenizer.ggml.precompiled_charsmap", std::vector<int64_t>{1}, std::vector<int64_t>{});
  expect_refusal("tokenizer.ggml.normalizer.nfkc", true, false);
  expect_refusal(keys::kMetaspaceScheme, std::string("first"), std::string("never"));
}

TEST(TokenizerKeys, AByteWithoutATokenLeavesAMark) {
  const auto without = [](Metadata metadata, std::string_view spelling) {
    const auto& tokens = metadata.get<std::vector<std::string>>(keys::kTokens);
    respell(metadata, std::ranges::find(tokens, spelling) - tokens.begin(), "unused", TokenType::Unused);
    return metadata;
  };
  const Metadata bytes = without(toy_byte_level("smollm"), "\u011D");
  EXPECT_EQ(as_seen(bytes, "1\x1D!"), "1\uFFFD!");
  EXPECT_EQ(as_seen(without(bytes, "\u00EF"), "1\x1D!"), "1?!");

  Metadata pieces = without(with_key(toy_sentence_piece(), keys::kAddSpace, false), "<0x1D>");
  EXPECT_THAT([&] { return as_seen(pieces, "\x1D"); }, ThrowsMessage<Error>(HasSubstr("byte 0x1D")));
  respell(pieces, 300, "<unk>", TokenType::Unknown);
  EXPECT_THAT(Tokenizer(with_key(pieces, keys::kUnknown, int64_t{300})).encode("\x1D"),
              ElementsAre(kToyBos, 300));
}

TEST(TokenizerRepairs, AnUnnamedPreTokenizerIsKnownByTheVocabularyOrElseTheArchitecture) {
  const auto repaired_name = [](Metadata metadata, std::string_view usual = "qwen2") {
    repair_tokenizer(metadata, usual);
    return metadata.get<std::string>(keys::kPreTokenizer);
  };
  Metadata metadata = toy_byte_level("default");
  EXPECT_EQ(repaired_name(metadata, ""), "default");
  EXPECT_EQ(repaired_name(metadata), "qwen2");
  respell(metadata, 3, "[INST]", TokenType::Control);
  EXPECT_EQ(repaired_name(metadata), "tekken");
  EXPECT_EQ(repaired_name(with_key(metadata, keys::kPreTokenizer, std::string("smollm"))), "smollm");
}

TEST(TokenizerRepairs, FillersAreNotReadInAText) {
  Metadata metadata = toy_byte_level("qwen2");
  respell(metadata, 300, "[PAD12]", TokenType::UserDefined);
  repair_tokenizer(metadata);
  EXPECT_EQ(Tokenizer(metadata).encode("[PAD12]").size(), 7);
}

TEST(TokenizerRepairs, SentencePieceLabelledAsByteLevelIsRelabelled) {
  Metadata right = toy_sentence_piece();
  respell(right, 0, "<unk>", TokenType::Control);
  respell(right, 1, "<s>", TokenType::Control);
  respell(right, 2, "</s>", TokenType::Control);
  right.erase(keys::kBos);
  right.erase(keys::kEos);
  Metadata wrong = with_key(right, keys::kModel, std::string("gpt2"));
  auto types = wrong.get<std::vector<int64_t>>(keys::kTypes);
  std::ranges::replace(types, static_cast<int64_t>(TokenType::Byte), static_cast<int64_t>(TokenType::Normal));
  wrong.set(keys::kTypes, types);
  wrong.set(keys::kMerges, std::vector<std::string>{"▁ a", "a a"});
  repair_tokenizer(right);
  repair_tokenizer(wrong);
  const std::vector<Token> tokens = Tokenizer(wrong).encode("aaa\n é");
  EXPECT_EQ(tokens, Tokenizer(right).encode("aaa\n é"));
  EXPECT_EQ(tokens.front(), 1);
}

}  // namespace
}  // namespace trivet
