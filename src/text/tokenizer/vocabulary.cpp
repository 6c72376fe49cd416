#include "text/tokenizer/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/fail.h"
#include "text/tokenizer/known_markers.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;

const std::vector<std::string>& read_spellings(const Metadata& metadata) {
  const auto& spellings = metadata.get<std::vector<std::string>>(keys::kTokens);
  if (std::ssize(spellings) > kMaxTokens)
    fail("the model has {} tokens, and the limit is {}; use another file", spellings.size(), kMaxTokens);
  for (const std::string& spelling : spellings) {
    if (spelling.size() <= kMaxTokenBytes) continue;
    fail("the model has a token of {} bytes, and the limit is {}; use another file", spelling.size(),
         kMaxTokenBytes);
  }
  return spellings;
}

std::vector<TokenType> read_types(const Metadata& metadata, size_t count) {
  std::vector<TokenType> types(count, TokenType::Normal);
  const auto* numbers = metadata.find<std::vector<int64_t>>(keys::kTypes);
  if (numbers == nullptr) return types;
  if (numbers->size() != count) {
    fail("the model has {} tokens but {} token types; download or convert it again", count, numbers->size());
  }
  for (size_t token = 0; token < count; ++token) {
    const int64_t number = (*numbers)[token];
    if (number < 0 || number > static_cast<int64_t>(TokenType::Byte)) {
      fail("token {} has the unknown type {}; download or convert the model again", token, number);
    }
    if (number != 0) types[token] = static_cast<TokenType>(number);
  }
  return types;
}

uint64_t hash(std::string_view text) { return std::hash<std::string_view>{}(text); }

}  // namespace

std::optional<Token> named_token(const Metadata& metadata, std::string_view key) {
  // Some converters write -1 for "none", also as an unsigned number.
  const auto id = metadata.get_or<int64_t>(key, -1);
  if (id == -1 || id == UINT32_MAX) return std::nullopt;
  const auto count = std::ssize(metadata.get<std::vector<std::string>>(keys::kTokens));
  if (id >= 0 && id < count) return static_cast<Token>(id);
  if (key != keys::kBos && key != keys::kEos) return std::nullopt;
  fail("the model's {} is {}, but it has {} tokens; download or convert it again", key, id, count);
}

std::vector<Token> listed_tokens(const Metadata& metadata, std::string_view key) {
  const auto count = std::ssize(metadata.get<std::vector<std::string>>(keys::kTokens));
  std::vector<Token> tokens;
  for (const int64_t id : metadata.get_or<std::vector<int64_t>>(key, {})) {
    if (id >= 0 && id < count) tokens.push_back(static_cast<Token>(id));
  }
  return tokens;
}

Token unknown_token(const Metadata& metadata) {
  if (const std::optional<Token> token = named_token(metadata, keys::kUnknown)) return *token;
  fail("the model's tokenizer needs an unknown token, and has none; download or convert the model again");
}

std::vector<double> token_scores(const Metadata& metadata) {
  // A file may store them as integers.
  const auto* whole = metadata.find_if_type<std::vector<int64_t>>(keys::kScores);
  std::vector<double> scores = whole != nullptr ? std::vector<double>(whole->begin(), whole->end())
                                                : metadata.get<std::vector<double>>(keys::kScores);
  const size_t count = metadata.get<std::vector<std::string>>(keys::kTokens).size();
  if (scores.size() != count || std::ranges::any_of(scores, [](double score) { return std::isnan(score); }))
    fail("the model needs a score for each of its {} tokens; download or convert it again", count);
  return scores;
}

Vocabulary::Vocabulary(const Metadata& metadata)
    : spellings_(read_spellings(metadata)),
      types_(read_types(metadata, spellings_.size())),
      suppressed_(listed_tokens(metadata, keys::kSuppressed)),
      index_(spellings_.size()) {
  reply_ends_ = find_reply_ends(metadata, *this);
  for (const Token token : find_message_markers(*this)) make_control(token);
  for (const Token token : reply_ends_) make_control(token);
  if (const auto bos = named_token(metadata, keys::kBos)) make_control(*bos);

  for (Token token = 0; token < size(); ++token) {
    const bool is_text = type(token) == TokenType::Normal || type(token) == TokenType::UserDefined;
    if (is_text && find(spelling(token)) == kNoToken) index_.add(hash(spelling(token)), token);
  }
}

Token Vocabulary::find(std::string_view text) const {
  static_assert(HashIndex::kAbsent == kNoToken);
  return index_.find(hash(text), [&](Token token) { return spelling(token) == text; });
}

/// Some files give markers the wrong token type. As control tokens, they cannot be spelled by a user's
/// message.
void Vocabulary::make_control(Token token) {
  const bool is_marker = type(token) == TokenType::Normal && spelling(token).starts_with('<');
  if (is_marker || type(token) == TokenType::UserDefined) types_[token] = TokenType::Control;
}

}  // namespace trivet
