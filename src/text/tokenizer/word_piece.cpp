#include "text/tokenizer/word_piece.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/ascii.h"
#include "text/strings/utf8.h"
#include "text/tokenizer/space_mark.h"

namespace trivet {
namespace {

/// A word of more characters becomes the unknown token.
constexpr size_t kMaxWordCharacters = 100;

/// The blocks that Hugging Face's tokenizer counts as Han ideographs, with both ends.
constexpr auto kIdeographs = std::to_array<std::pair<char32_t, char32_t>>({
    {0x3400, 0x4DBF},
    {0x4E00, 0x9FFF},
    {0xF900, 0xFAFF},
    {0x20000, 0x2A6DF},
    {0x2A700, 0x2B81F},
    {0x2B920, 0x2CEAF},
    {0x2F800, 0x2FA1F},
});

enum class CharacterRole : uint8_t { Dropped, Space, WordOfItsOwn, Letter };

CharacterRole role_of(char32_t code) {
  using enum CharacterRole;
  if (code == ' ' || code == '\t' || code == '\n' || code == '\r') return Space;
  // BERT counts ASCII's symbols, such as $, as punctuation.
  if (code > ' ' && code < 0x7F)
    return is_ascii_alphanumeric(static_cast<char>(code)) ? Letter : WordOfItsOwn;
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  if (code == kReplacementCharacter || category >= UTF8PROC_CATEGORY_CC) return Dropped;
  if (category >= UTF8PROC_CATEGORY_ZS) return Space;
  const bool is_punctuation = category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
  const auto holds_code = [code](const auto& block) { return code >= block.first && code <= block.second; };
  return is_punctuation || std::ranges::any_of(kIdeographs, holds_code) ? WordOfItsOwn : Letter;
}

/// In GGUF, a piece that starts a word has kSpaceMark before it, and the others lack BERT's "##".
class WordPiece final : public Encoding {
 public:
  WordPiece(const Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), unknown_(unknown_token(metadata)) {}

  void encode(std::string_view text, bool /*starts_input*/, size_t limit,
              std::vector<Token>& tokens) const override {
    std::string word(kSpaceMark);
    size_t characters = 0;
    const auto end_word = [&] {
      if (characters > kMaxWordCharacters || !append_pieces(word, tokens)) tokens.push_back(unknown_);
      word = kSpaceMark;
      characters = 0;
    };
    while (!text.empty() && tokens.size() <= limit) {
      const Utf8Character character = first_character(text);
      const CharacterRole role = role_of(character.code);
      const bool stands_alone = role == CharacterRole::WordOfItsOwn;
      if (characters > 0 && (stands_alone || role == CharacterRole::Space)) end_word();
      if ((stands_alone || role == CharacterRole::Letter) && ++characters <= kMaxWordCharacters)
        word += text.substr(0, character.size);
      if (stands_alone) end_word();
      text.remove_prefix(character.size);
    }
    if (characters > 0) end_word();
  }

  void decode(Token token, std::string& bytes) const override {
    append_with_spaces(vocabulary_.spelling(token), bytes);
  }

  bool adds_space() const override { return true; }
  bool usually_adds_bos() const override { return true; }
  bool usually_wants_nfc() const override { return false; }

 private:
  /// Takes the longest piece again and again. If some part of the word has none, appends nothing.
  bool append_pieces(std::string_view word, std::vector<Token>& tokens) const {
    const size_t before = tokens.size();
    while (!word.empty()) {
      const bool starts_word = tokens.size() == before;
      const size_t shortest = starts_word ? kSpaceMark.size() + 1 : 1;
      // A mark that the text itself has within a word must not be taken for the start of one.
      size_t size = !starts_word && word.starts_with(kSpaceMark) ? kSpaceMark.size() : word.size();
      while (size >= shortest && vocabulary_.find(word.substr(0, size)) == kNoToken) --size;
      if (size < shortest) {
        tokens.resize(before);
        return false;
      }
      tokens.push_back(vocabulary_.find(word.substr(0, size)));
      word.remove_prefix(size);
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  Token unknown_;
};

}  // namespace

std::unique_ptr<Encoding> make_word_piece(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<WordPiece>(metadata, vocabulary);
}

}  // namespace trivet
