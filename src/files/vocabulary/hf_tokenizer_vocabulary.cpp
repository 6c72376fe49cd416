#include "files/vocabulary/hf_tokenizer_vocabulary.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/printable.h"
#include "files/vocabulary/keys.h"
#include "files/vocabulary/sentence_piece_keys.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using Json = nlohmann::json;

class TokenList {
 public:
  explicit TokenList(int64_t size) : types_(size, static_cast<int64_t>(TokenType::Unused)) {
    for (int64_t id = 0; id < size; ++id) spellings_.push_back("[PAD" + std::to_string(id) + "]");
  }

  void set(int64_t id, const std::string& spelling, TokenType type) {
    if (id < 0 || id >= std::ssize(types_)) {
      fail("its token '{}' has the id {}, but the model has room for {} tokens", printable(spelling), id,
           types_.size());
    }
    spellings_[id] = spelling;
    types_[id] = static_cast<int64_t>(type);
  }

  void move_to(Metadata& metadata) {
    metadata.set(keys::kTokens, std::move(spellings_));
    metadata.set(keys::kTypes, std::move(types_));
  }

 private:
  std::vector<std::string> spellings_;
  std::vector<int64_t> types_;
};

/// Some models do not flag their turn markers as special, so the form <|...|> counts too, as in llama.cpp.
bool is_control(const Json& added_token) {
  const auto spelling = added_token.at("content").get<std::string>();
  return added_token.value("special", false) || (spelling.starts_with("<|") && spelling.ends_with("|>")) ||
         (spelling.starts_with("<｜") && spelling.ends_with("｜>"));
}

/// WordPiece marks the pieces that continue a word, and GGUF those that start one.
std::string word_piece_spelling(const std::string& piece) {
  return piece.starts_with("##") ? piece.substr(2) : std::string(kSpaceMark) + piece;
}

void read_spellings_with_ids(const Json& vocabulary, std::string_view kind, TokenList& tokens) {
  for (const auto& [spelling, id] : vocabulary.get_ref<const Json::object_t&>()) {
    tokens.set(hf_token_id(id), kind == kWordPieceTokenizer ? word_piece_spelling(spelling) : spelling,
               kind == "llama" && is_byte_spelling(spelling) ? TokenType::Byte : TokenType::Normal);
  }
}

/// Unigram lists a spelling and a score for each id. Returns the scores.
std::vector<double> read_scored_pieces(const Json& vocabulary, int64_t size, TokenList& tokens) {
  std::vector<double> scores(size);
  for (int64_t id = 0; const Json& piece : vocabulary) {
    tokens.set(id, piece.at(0), TokenType::Normal);
    scores[id++] = piece.at(1).get<double>();
  }
  return scores;
}

void read_tokens(const Json& tokenizer, int64_t size, std::string_view kind, Metadata& metadata) {
  const Json& vocabulary = tokenizer.at("model").at("vocab");
  TokenList tokens(size);
  if (kind == kUnigramTokenizer) {
    metadata.set(keys::kScores, read_scored_pieces(vocabulary, size, tokens));
  } else {
    read_spellings_with_ids(vocabulary, kind, tokens);
  }
  for (const Json& token : tokenizer.value("added_tokens", Json::array())) {
    tokens.set(hf_token_id(token.at("id")), token.at("content"),
               is_control(token) ? TokenType::Control : TokenType::UserDefined);
  }
  tokens.move_to(metadata);
}

void read_stripping_tokens(const Json& tokenizer, Metadata& metadata) {
  for (const auto& [flag, key] :
       {std::pair{"lstrip", keys::kLeftStripTokens}, {"rstrip", keys::kRightStripTokens}}) {
    std::vector<int64_t> ids;
    for (const Json& token : tokenizer.value("added_tokens", Json::array())) {
      if (token.value(flag, Json()) == true) ids.push_back(hf_token_id(token.at("id")));
    }
    if (!ids.empty()) metadata.set(key, std::move(ids));
  }
}

/// Older files write a merge as "a b", and newer ones as ["a", "b"].
std::vector<std::string> read_merges(const Json& model) {
  std::vector<std::string> merges;
  for (const Json& merge : model.at("merges")) {
    std::string text = merge.is_string()
                           ? merge.get<std::string>()
                           : merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>();
    if (text.find(' ') == std::string::npos || text.find(' ') != text.rfind(' ')) {
      fail("its merge {} is not two tokens without spaces", merge.dump());
    }
    merges.push_back(std::move(text));
  }
  return merges;
}

}  // namespace

int64_t hf_token_id(const Json& id) {
  const double number = id.is_number() ? id.get<double>() : NAN;
  if (number != std::trunc(number) || std::abs(number) > UINT32_MAX)
    fail("its token id {} is not a whole number of 32 bits", printable(id.dump()));
  return static_cast<int64_t>(number);
}

void read_hf_vocabulary(const Json& tokenizer, int64_t vocabulary_size, Metadata& metadata) {
  if (vocabulary_size > kMaxTokens)
    fail("it has {} tokens, and the limit is {}", vocabulary_size, kMaxTokens);
  const Json& model = tokenizer.at("model");
  const std::string kind = metadata.get<std::string>(keys::kModel);
  read_tokens(tokenizer, vocabulary_size, kind, metadata);
  read_stripping_tokens(tokenizer, metadata);
  if (kind == kWordPieceTokenizer || kind == kUnigramTokenizer) return;
  const bool is_sentence_piece = kind == "llama";
  std::vector<std::string> merges = read_merges(model);
  if (is_sentence_piece)
    metadata.set(keys::kScores,
                 scores_of_merges(merges, metadata.get<std::vector<std::string>>(keys::kTokens)));
  metadata.set(is_sentence_piece ? keys::kPieceMerges : keys::kMerges, std::move(merges));
}

}  // namespace trivet
