#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/metadata.h"
#include "files/vocabulary/keys.h"
#include "text/token.h"
#include "text/tokenizer/hash_index.h"

namespace trivet {

/// It bounds the work of matching at one place of a text. Real tokens reach about 1,000 bytes.
inline constexpr size_t kMaxTokenBytes = 4096;

/// The token that a key such as tokenizer.ggml.bos_token_id names. An id past the last token
/// is an error for BOS and EOS, and otherwise names none.
std::optional<Token> named_token(const Metadata& metadata, std::string_view key);

/// The tokens that a key lists. Lists come from a model's settings, so ids past the last token are left out.
std::vector<Token> listed_tokens(const Metadata& metadata, std::string_view key);

/// For an encoding that cannot do without it. Throws if the model has none.
Token unknown_token(const Metadata& metadata);

/// A score for each token. Throws if one is missing.
std::vector<double> token_scores(const Metadata& metadata);

/// The tokens as the file spells them, and what each is for.
class Vocabulary {
 public:
  explicit Vocabulary(const Metadata& metadata);

  Token size() const { return static_cast<Token>(spellings_.size()); }
  std::string_view spelling(Token token) const { return spellings_[token]; }
  TokenType type(Token token) const { return types_[token]; }
  bool ends_reply(Token token) const { return reply_ends_.contains(token); }
  std::span<const Token> suppressed() const { return suppressed_; }

  /// The token with this spelling, or kNoToken. Finds only what plain text may turn into, so never a
  /// control token.
  Token find(std::string_view text) const;

 private:
  void make_control(Token token);

  std::vector<std::string> spellings_;
  std::vector<TokenType> types_;
  std::set<Token> reply_ends_;
  std::vector<Token> suppressed_;
  HashIndex index_;
};

}  // namespace trivet
