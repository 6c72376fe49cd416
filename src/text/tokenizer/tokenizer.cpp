#include "text/tokenizer/tokenizer.h"

#include <cstdint>

#include "base/fail.h"
#include "base/printable.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/byte_level.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/sentence_piece.h"
#include "text/tokenizer/unigram.h"
#include "text/tokenizer/unread_keys.h"
#include "text/tokenizer/vocabulary.h"
#include "text/tokenizer/word_piece.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;

using MakeEncoding = std::unique_ptr<Encoding> (*)(const Metadata&, const Vocabulary&);

MakeEncoding choose_encoding(const Metadata& metadata) {
  const auto kind = metadata.get_or<std::string>(keys::kModel, "none");
  if (kind == "gpt2") return make_byte_level;
  if (kind == "llama") return make_sentence_piece;
  if (kind == kGemma4Tokenizer) return make_character_bpe;
  if (kind == kWordPieceTokenizer) return make_word_piece;
  if (kind == kUnigramTokenizer) return make_unigram;
  if (kind == "none" || kind == "no_vocab") {
    fail("the model has no tokenizer, so it cannot read or write text; use a model that has one");
  }
  fail(
      "the model's tokenizer '{}' is not supported; use a model with 'gpt2' (byte-level BPE), 'llama' "
      "(SentencePiece), 'gemma4', 'bert' (WordPiece) or 't5' (Unigram)",
      printable(kind));
}

bool has_text(TokenType type) {
  return type == TokenType::Normal || type == TokenType::UserDefined || type == TokenType::Byte;
}

std::optional<std::vector<Token>> if_within(size_t limit, std::vector<Token> tokens) {
  if (tokens.size() > limit) return std::nullopt;
  return tokens;
}

}  // namespace

struct Tokenizer::Parts {
  Parts(const Metadata& metadata, MakeEncoding make_encoding)
      : vocabulary(metadata),
        encoding(make_encoding(metadata, vocabulary)),
        normalizer(metadata, encoding->usually_wants_nfc()),
        added_tokens(metadata, vocabulary),
        bos(named_token(metadata, keys::kBos)),
        last(metadata.get_or(keys::kAddEos, false) ? named_token(metadata, keys::kEos) : std::nullopt),
        adds_bos(bos && metadata.get_or(keys::kAddBos, encoding->usually_adds_bos())) {
    check_unread_keys(metadata);
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (has_text(vocabulary.type(token))) encoding->decode(token, pieces);
      piece_starts.push_back(pieces.size());
    }
  }

  /// The tokens of a text, or only the first of them if there are more than `limit`.
  std::vector<Token> encode(std::string_view text, const IsQuoted& is_quoted, bool add_bos,
                            size_t limit) const {
    std::vector<Token> tokens;
    std::string normalized;
    for (size_t start = 0; start < text.size() && tokens.size() <= limit;) {
      const std::optional<AddedTokens::Match> added = added_tokens.find(text, is_quoted, start);
      const size_t end = added ? added->start : text.size();
      const std::string_view plain = normalizer.apply(text.substr(start, end - start), normalized);
      if (!plain.empty()) encoding->encode(plain, start == 0, limit, tokens);
      if (added) tokens.push_back(added->token);
      start = added ? added->end : end;
    }
    const Token first = add_bos && adds_bos ? bos.value_or(kNoToken) : kNoToken;
    if (first != kNoToken && (tokens.empty() || tokens.front() != first))
      tokens.insert(tokens.begin(), first);
    return tokens;
  }

  std::vector<Token> encode_plain(std::string_view text, EncodeOptions options, size_t limit) const {
    const auto is_quoted = [&](size_t /*place*/) { return !options.parse_special; };
    std::vector<Token> tokens = encode(text, is_quoted, options.add_bos, limit);
    if (last && options.add_bos) tokens.push_back(*last);
    return tokens;
  }

  std::vector<Token> encode_marked(const MarkedText& text, bool add_bos, size_t limit) const {
    const auto is_quoted = [&](size_t place) { return text.has_quoted(place, 1); };
    return encode(text.view(), is_quoted, add_bos, limit);
  }

  Vocabulary vocabulary;
  std::unique_ptr<Encoding> encoding;
  Normalizer normalizer;
  AddedTokens added_tokens;
  std::optional<Token> bos;
  /// The token that the model wants after every text.
  std::optional<Token> last;
  bool adds_bos;
  std::string pieces;
  std::vector<size_t> piece_starts{0};
};

Tokenizer::Tokenizer(const Metadata& metadata)
    : parts_(std::make_unique<Parts>(metadata, choose_encoding(metadata))) {}
Tokenizer::Tokenizer(Tokenizer&& other) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&& other) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  return parts_->encode_plain(text, options, SIZE_MAX);
}

std::optional<std::vector<Token>> Tokenizer::encode_within(size_t limit, std::string_view text,
                                                           EncodeOptions options) const {
  return if_within(limit, parts_->encode_plain(text, options, limit));
}

std::optional<std::vector<Token>> Tokenizer::encode_marked_within(size_t limit, const MarkedText& text,
                                                                  bool add_bos) const {
  return if_within(limit, parts_->encode_marked(text, add_bos, limit));
}

std::string_view Tokenizer::piece(Token token) const {
  if (token < 0 || token >= size()) fail("there is no token {}: the vocabulary has {}", token, size());
  const size_t start = parts_->piece_starts[token];
  return {parts_->pieces.data() + start, parts_->piece_starts[token + 1] - start};
}

std::string_view Tokenizer::first_piece(Token token) const {
  const std::string_view bytes = piece(token);
  return bytes.substr(parts_->encoding->adds_space() && bytes.starts_with(' ') ? 1 : 0);
}

std::string Tokenizer::decode(std::span<const Token> tokens, DecodeOptions options) const {
  std::string text;
  bool started = false;
  for (const Token token : tokens) {
    text += started ? piece(token) : first_piece(token);
    const TokenType type = parts_->vocabulary.type(token);
    if (options.spell_special && (type == TokenType::Control || type == TokenType::Unknown))
      text += parts_->vocabulary.spelling(token);
    // A lone space that was dropped starts the text too.
    started = !text.empty() || started || !piece(token).empty();
  }
  return text;
}

std::string_view Tokenizer::control_spelling(Token token) const {
  const Vocabulary& vocabulary = parts_->vocabulary;
  return piece(token).empty() && vocabulary.type(token) == TokenType::Control ? vocabulary.spelling(token)
                                                                              : "";
}

std::string_view Tokenizer::spelled_piece(Token token) const {
  return piece(token).empty() ? control_spelling(token) : piece(token);
}

int Tokenizer::size() const { return parts_->vocabulary.size(); }
std::optional<Token> Tokenizer::bos() const { return parts_->bos; }
bool Tokenizer::adds_bos() const { return parts_->adds_bos; }
std::optional<Token> Tokenizer::added_eos() const { return parts_->last; }
bool Tokenizer::ends_reply(Token token) const { return parts_->vocabulary.ends_reply(token); }
std::span<const Token> Tokenizer::suppressed_tokens() const { return parts_->vocabulary.suppressed(); }

}  // namespace trivet
