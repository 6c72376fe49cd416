#include "text/tokenizer/byte_level.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/log.h"
#include "files/vocabulary/pre_tokenizers.h"
#include "text/strings/utf8.h"
#include "text/tokenizer/merge_table.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;

/// The vocabulary spells each byte as a visible character: its own in Latin-1 if it has one, and
/// otherwise the next free one from U+0100.
struct Alphabet {
  static constexpr int kNoByte = -1;

  std::array<char32_t, 256> letters{};
  std::array<int, 512> bytes{};

  constexpr Alphabet() {
    bytes.fill(kNoByte);
    char32_t spare = 0x100;
    for (int byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      letters[byte] = visible ? static_cast<char32_t>(byte) : spare++;
      bytes[letters[byte]] = byte;
    }
  }
};
constexpr Alphabet kAlphabet;

std::string spell(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) append_utf8(kAlphabet.letters[static_cast<uint8_t>(byte)], spelling);
  return spelling;
}

const PreTokenizerFamily& family_of(const Metadata& metadata) {
  const auto name = metadata.get_or(keys::kPreTokenizer, std::string(kUnnamedPreTokenizer));
  if (name != kUnnamedPreTokenizer) return pre_tokenizer_family(name);
  log_warning(
      "the model does not name its pre-tokenizer, so GPT-2's is used; if replies are poor, convert it again");
  return pre_tokenizer_family("gpt-2");
}

class ByteLevel final : public Encoding, private MergeRules {
 public:
  ByteLevel(const Metadata& metadata, const Vocabulary& vocabulary, const PreTokenizerFamily& family)
      : vocabulary_(vocabulary),
        pre_tokenizer_(family.patterns),
        merges_(metadata.get<std::vector<std::string>>(keys::kMerges), vocabulary),
        nfc_(family.nfc),
        ignore_merges_(metadata.get_or(keys::kIgnoreMerges, family.ignore_merges)),
        adds_bos_(family.adds_bos) {
    for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
      byte_tokens_[byte] = vocabulary.find(spell(std::string(1, static_cast<char>(byte))));
    }
    for (const std::string_view stand_in : kStandIns) {
      if (stand_in_.empty() && can_write(stand_in)) stand_in_ = stand_in;
    }
  }

  void encode(std::string_view text, bool /*starts_input*/, size_t limit,
              std::vector<Token>& tokens) const override {
    Merger merger(*this);
    const PreTokenizer::TakeWord take = [&](std::string_view word) {
      encode_word(word, merger, limit - tokens.size(), tokens);
      return tokens.size() <= limit;
    };
    while (!text.empty() && tokens.size() <= limit) {
      const std::string_view valid = text.substr(0, valid_utf8_prefix(text));
      if (valid.empty()) {
        take(text.substr(0, 1));  // A byte that is no part of a character is a word of its own.
      } else {
        pre_tokenizer_.split(valid, take);
      }
      text.remove_prefix(valid.empty() ? 1 : valid.size());
    }
  }

  void decode(Token token, std::string& bytes) const override {
    std::string_view spelling = vocabulary_.spelling(token);
    if (vocabulary_.type(token) == TokenType::UserDefined) {
      bytes += spelling;
      return;
    }
    while (!spelling.empty()) {
      const Utf8Character letter = first_character(spelling);
      const int byte =
          letter.code < kAlphabet.bytes.size() ? kAlphabet.bytes[letter.code] : Alphabet::kNoByte;
      if (byte == Alphabet::kNoByte) {
        bytes += spelling.substr(0, letter.size);
      } else {
        bytes += static_cast<char>(byte);
      }
      spelling.remove_prefix(letter.size);
    }
  }

  bool adds_space() const override { return false; }
  bool usually_adds_bos() const override { return adds_bos_; }
  bool usually_wants_nfc() const override { return nfc_; }

 private:
  Symbol first_symbol(std::string_view text) const override { return {byte_token(text.front()), 1}; }

  std::optional<Merge> find_merge(Token left, Token right, std::string_view /*joined*/) const override {
    return merges_.find_merge(left, right);
  }

  Token byte_token(char byte) const { return byte_tokens_[static_cast<uint8_t>(byte)]; }

  bool can_write(std::string_view bytes) const {
    return std::ranges::none_of(bytes, [&](char byte) { return byte_token(byte) == kNoToken; });
  }

  /// SmolLM2 has no token for some control bytes. Its unknown token is no use here: that one ends a text.
  std::string with_stand_ins(std::string_view word) const {
    std::string result;
    for (const char& byte : word) {
      const bool is_missing = byte_token(byte) == kNoToken;
      if (is_missing && stand_in_.empty()) fail_without_token(byte);
      result += is_missing ? stand_in_ : std::string_view(&byte, 1);
    }
    return result;
  }

  void encode_word(std::string_view word, Merger& merger, size_t limit, std::vector<Token>& tokens) const {
    const bool may_be_whole = ignore_merges_ && word.size() <= kMaxTokenBytes;
    if (const Token whole = may_be_whole ? vocabulary_.find(spell(word)) : kNoToken; whole != kNoToken) {
      tokens.push_back(whole);
      return;
    }
    const auto symbols =
        can_write(word) ? merger.merge(word, limit) : merger.merge(with_stand_ins(word), limit);
    for (const Symbol& symbol : symbols) tokens.push_back(symbol.token);
  }

  const Vocabulary& vocabulary_;
  PreTokenizer pre_tokenizer_;
  MergeTable merges_;
  std::array<Token, 256> byte_tokens_{};
  /// The first of kStandIns that the vocabulary can write.
  std::string_view stand_in_;
  bool nfc_;
  bool ignore_merges_;
  bool adds_bos_;
};

}  // namespace

std::unique_ptr<Encoding> make_byte_level(const Metadata& metadata, const Vocabulary& vocabulary) {
  const PreTokenizerFamily& family = family_of(metadata);
  if (metadata.get_or<std::string>(keys::kMetaspaceScheme, "never") != "never")
    fail("the model's {} is not supported with byte-level BPE; use another model", keys::kMetaspaceScheme);
  return std::make_unique<ByteLevel>(metadata, vocabulary, family);
}

}  // namespace trivet
