#include "text/tokenizer/byte_level.h"

#include <array>

#include "base/log.h"
#include "format/splitters.h"
#include "text/tokenizer/merge_table.h"
#include "text/tokenizer/nfc.h"
#include "text/tokenizer/splitter.h"
#include "text/utf8.h"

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

const SplitterFamily& family_of(const Metadata& metadata) {
  if (const auto* name = metadata.find<std::string>(keys::kSplitter)) return splitter_family(*name);
  log_warning(
      "the model does not name its text splitter, so GPT-2's is used; if replies are poor, convert it again");
  return splitter_family("gpt-2");
}

class ByteLevel final : public Encoding {
 public:
  ByteLevel(const Metadata& metadata, const Vocabulary& vocabulary, const SplitterFamily& family)
      : vocabulary_(vocabulary),
        splitter_(family.patterns),
        merges_(metadata.get<std::vector<std::string>>(keys::kMerges), vocabulary),
        nfc_(metadata.get_or(keys::kNfc, family.nfc)),
        ignore_merges_(metadata.get_or(keys::kIgnoreMerges, family.ignore_merges)),
        adds_bos_(family.adds_bos) {
    for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
      byte_tokens_[byte] = vocabulary.find(spell(std::string(1, static_cast<char>(byte))));
    }
  }

  void encode(std::string_view text, bool /*starts_input*/, std::vector<Token>& tokens) const override {
    while (!text.empty()) {
      const std::string_view valid = text.substr(0, valid_utf8_prefix(text));
      // A byte that is no part of a character is a word of its own.
      if (valid.empty()) {
        encode_word(text.substr(0, 1), tokens);
      } else {
        encode_words(nfc_ ? to_nfc(valid) : std::string(valid), tokens);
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

 private:
  void encode_words(std::string_view text, std::vector<Token>& tokens) const {
    for (const std::string_view word : splitter_.split(text)) encode_word(word, tokens);
  }

  void encode_word(std::string_view word, std::vector<Token>& tokens) const {
    if (const Token whole = ignore_merges_ ? vocabulary_.find(spell(word)) : kNoToken; whole != kNoToken) {
      tokens.push_back(whole);
      return;
    }
    std::vector<Symbol> symbols;
    symbols.reserve(word.size());
    for (size_t i = 0; i < word.size(); ++i) {
      // SmolLM2 has no token for some control bytes. Hugging Face drops them, so the model never saw any.
      const Token token = byte_tokens_[static_cast<uint8_t>(word[i])];
      if (token != kNoToken) symbols.push_back({token, i, i + 1});
    }
    merge_symbols(symbols, merges_);
    for (const Symbol& symbol : symbols) tokens.push_back(symbol.token);
  }

  const Vocabulary& vocabulary_;
  Splitter splitter_;
  MergeTable merges_;
  std::array<Token, 256> byte_tokens_{};
  bool nfc_;
  bool ignore_merges_;
  bool adds_bos_;
};

}  // namespace

std::unique_ptr<Encoding> make_byte_level(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<ByteLevel>(metadata, vocabulary, family_of(metadata));
}

}  // namespace trivet
