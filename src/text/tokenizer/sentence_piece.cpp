#include "text/tokenizer/sentence_piece.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "base/printable.h"
#include "text/strings/utf8.h"
#include "text/tokenizer/merge_table.h"
#include "text/tokenizer/space_mark.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;

/// Which stretches of text get a space before them.
enum class SpacePrefix : uint8_t { None, Every, EveryIfMissing, FirstIfMissing };

SpacePrefix read_space_prefix(const Metadata& metadata) {
  if (!metadata.get_or(keys::kAddSpace, true)) return SpacePrefix::None;
  const char* key = metadata.contains(keys::kPrependScheme) ? keys::kPrependScheme : keys::kMetaspaceScheme;
  const auto* scheme = metadata.find<std::string>(key);
  if (scheme == nullptr) return SpacePrefix::Every;
  if (*scheme == "always") return SpacePrefix::EveryIfMissing;
  if (*scheme == "first") return SpacePrefix::FirstIfMissing;
  if (*scheme == "never") return SpacePrefix::None;
  fail("the model's {} is '{}', but must be 'first', 'always' or 'never'", key, printable(*scheme));
}

/// Drops the spaces at both ends of a text, and all but one of each run.
std::string collapse_spaces(std::string_view text) {
  std::string result;
  for (const char byte : text) {
    if (byte != ' ' || (!result.empty() && result.back() != ' ')) result += byte;
  }
  if (result.ends_with(' ')) result.pop_back();
  return result;
}

/// The byte that a token such as "<0x0A>" stands for.
uint8_t byte_of(std::string_view spelling) {
  uint8_t byte = 0;
  if (spelling.size() != 6 || !spelling.starts_with("<0x") ||
      std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) {
    fail("the byte token '{}' names no byte; download or convert the model again", printable(spelling));
  }
  return byte;
}

class SentencePiece final : public Encoding, private MergeRules {
 public:
  /// Pairs merge in the order of `merges`, or if that is null, by the scores of their tokens.
  SentencePiece(const Metadata& metadata, const Vocabulary& vocabulary,
                const std::vector<std::string>* merges, SpacePrefix prefix)
      : vocabulary_(vocabulary),
        prefix_(prefix),
        collapses_spaces_(metadata.get_or(keys::kCollapseSpaces, false)) {
    if (merges != nullptr) {
      merges_.emplace(*merges, vocabulary);
    } else {
      scores_ = token_scores(metadata);
    }
    Token stand_in = named_token(metadata, keys::kUnknown).value_or(kNoToken);
    for (const std::string_view spelling : kStandIns) {
      if (stand_in == kNoToken) stand_in = vocabulary.find(spelling);
    }
    byte_tokens_.fill(stand_in);
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (vocabulary.type(token) == TokenType::Byte)
        byte_tokens_[byte_of(vocabulary.spelling(token))] = token;
    }
  }

  void encode(std::string_view text, bool starts_input, size_t limit,
              std::vector<Token>& tokens) const override {
    const std::string collapsed = collapses_spaces_ ? collapse_spaces(text) : "";
    if (collapses_spaces_) text = collapsed;
    if (text.empty()) return;
    std::string spelled(needs_space(text, starts_input) ? kSpaceMark : "");
    for (const char& byte : text) spelled += byte == ' ' ? kSpaceMark : std::string_view(&byte, 1);

    Merger merger(*this);
    std::string_view rest = spelled;
    for (const Symbol& symbol : merger.merge(spelled, limit - tokens.size())) {
      if (symbol.token != kNoToken) {
        tokens.push_back(symbol.token);
      } else {
        for (const char byte : rest.substr(0, symbol.size)) tokens.push_back(byte_token(byte));
      }
      rest.remove_prefix(symbol.size);
    }
  }

  void decode(Token token, std::string& bytes) const override {
    const std::string_view spelling = vocabulary_.spelling(token);
    if (vocabulary_.type(token) == TokenType::Byte) {
      bytes += static_cast<char>(byte_of(spelling));
      return;
    }
    append_with_spaces(spelling, bytes);
  }

  bool adds_space() const override { return prefix_ != SpacePrefix::None; }
  bool usually_adds_bos() const override { return true; }
  bool usually_wants_nfc() const override { return false; }

 private:
  bool needs_space(std::string_view text, bool starts_input) const {
    if (prefix_ == SpacePrefix::None || prefix_ == SpacePrefix::Every) return adds_space();
    const bool missing = !text.starts_with(' ') && !text.starts_with(kSpaceMark);
    return missing && (starts_input || prefix_ == SpacePrefix::EveryIfMissing);
  }

  /// A character with no token of its own is left as a symbol with kNoToken.
  Symbol first_symbol(std::string_view text) const override {
    const size_t size = first_character(text).size;
    return {vocabulary_.find(text.substr(0, size)), static_cast<uint32_t>(size)};
  }

  std::optional<Merge> find_merge(Token left, Token right, std::string_view joined) const override {
    if (merges_) return merges_->find_merge(left, right);
    const Token token = vocabulary_.find(joined);
    if (token == kNoToken) return std::nullopt;
    return Merge{-scores_[token], token};
  }

  Token byte_token(char byte) const {
    const Token token = byte_tokens_[static_cast<uint8_t>(byte)];
    if (token == kNoToken) fail_without_token(byte);
    return token;
  }

  const Vocabulary& vocabulary_;
  std::vector<double> scores_;
  std::optional<MergeTable> merges_;
  std::array<Token, 256> byte_tokens_{};
  SpacePrefix prefix_;
  bool collapses_spaces_;
};

}  // namespace

std::unique_ptr<Encoding> make_sentence_piece(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<SentencePiece>(metadata, vocabulary,
                                         metadata.find<std::vector<std::string>>(keys::kPieceMerges),
                                         read_space_prefix(metadata));
}

std::unique_ptr<Encoding> make_character_bpe(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<SentencePiece>(
      metadata, vocabulary, &metadata.get<std::vector<std::string>>(keys::kMerges), SpacePrefix::None);
}

}  // namespace trivet
