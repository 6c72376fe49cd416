#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/metadata.h"
#include "text/strings/marked_text.h"
#include "text/token.h"

namespace trivet {

struct EncodeOptions {
  /// Start with BOS if the model asks for one, and the text does not already start with it.
  /// A model that asks for EOS after every text gets that too.
  bool add_bos = true;
  /// Read spellings such as "<|im_end|>" as their special tokens.
  bool parse_special = true;
};

struct DecodeOptions {
  /// Write control tokens as they are spelled, such as "<|im_end|>". Otherwise they are left out.
  bool spell_special = false;
};

class Tokenizer {
 public:
  /// Throws if the model has no vocabulary, or one of an unknown kind.
  explicit Tokenizer(const Metadata& metadata);
  Tokenizer(Tokenizer&& other) noexcept;
  Tokenizer& operator=(Tokenizer&& other) noexcept;
  ~Tokenizer();

  /// A byte that the vocabulary cannot write becomes U+FFFD or the unknown token; none is dropped.
  std::vector<Token> encode(std::string_view text, EncodeOptions options = {}) const;
  /// Gives nothing if the text has more than `limit` tokens. It stops soon after the limit, even within one
  /// word, so an oversized text costs little time and memory.
  std::optional<std::vector<Token>> encode_within(size_t limit, std::string_view text,
                                                  EncodeOptions options = {}) const;
  /// Likewise, but reads control tokens only in the bytes that are not quoted.
  std::optional<std::vector<Token>> encode_marked_within(size_t limit, const MarkedText& text,
                                                         bool add_bos) const;

  /// The bytes that a token adds to a reply: none for a control token, and maybe part of a character.
  std::string_view piece(Token token) const;
  /// As `piece`, for the token that starts a text or a chat reply: SentencePiece's space is dropped.
  std::string_view first_piece(Token token) const;
  /// The pieces of a whole text or chat reply, joined.
  std::string decode(std::span<const Token> tokens, DecodeOptions options = {}) const;

  /// How the vocabulary spells a control token. Empty for any other token.
  std::string_view control_spelling(Token token) const;
  /// As `piece`, but a control token gives its spelling.
  std::string_view spelled_piece(Token token) const;

  int size() const;
  std::optional<Token> bos() const;
  bool adds_bos() const;
  /// The token that the model wants after every text, as embedders do.
  std::optional<Token> added_eos() const;
  /// True for the end of a text and for the end of a turn.
  bool ends_reply(Token token) const;
  /// The tokens that the model's file says must never be sampled.
  std::span<const Token> suppressed_tokens() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace trivet
