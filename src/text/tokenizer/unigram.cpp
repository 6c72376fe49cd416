#include "text/tokenizer/unigram.h"

#include <utf8proc.h>

#include <algorithm>

#include "text/strings/utf8.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/space_mark.h"

namespace trivet {
namespace {

/// How far an unknown character scores below the rarest piece.
constexpr double kUnknownPenalty = 10;
/// A stretch without white space is cut after so many bytes, which bounds the memory for it.
constexpr size_t kMaxStretchBytes = size_t{1} << 18;
/// SentencePiece's pieces have at most 16 characters by default. The limit bounds the work for a character.
constexpr size_t kMaxPieceBytes = 256;

/// Unicode's White_Space.
bool separates_words(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

class Unigram final : public Encoding {
 public:
  Unigram(const Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        map_(metadata),
        scores_(token_scores(metadata)),
        unknown_(unknown_token(metadata)) {
    if (!metadata.get_or(tokenizer_keys::kAddSpace, true))
      fail(
          "the model's Unigram tokenizer puts no space before a text, which is not supported; use another "
          "file");
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (vocabulary.type(token) == TokenType::Byte)
        fail("the model's Unigram tokenizer has byte tokens, which are not supported; use another model");
      if (vocabulary.type(token) != TokenType::Normal) continue;
      longest_piece_ = std::max(longest_piece_, vocabulary.spelling(token).size());
      unknown_score_ = std::min(unknown_score_, scores_[token] - kUnknownPenalty);
    }
    if (longest_piece_ > kMaxPieceBytes)
      fail("the model has a piece of {} bytes, and the limit is {}; use another file", longest_piece_,
           kMaxPieceBytes);
  }

  void encode(std::string_view text, bool /*starts_input*/, size_t limit,
              std::vector<Token>& tokens) const override {
    std::string cluster;
    std::string word;
    bool is_within_word = false;
    while (!text.empty() && tokens.size() <= limit) {
      cluster.clear();
      map_.move_cluster(text, cluster);
      for (std::string_view rest = cluster; !rest.empty();) {
        const Utf8Character character = first_character(rest);
        const bool is_space = separates_words(character.code);
        const bool is_mark = rest.starts_with(kSpaceMark);
        if (is_space || is_mark || word.size() >= kMaxStretchBytes) move_pieces(word, tokens);
        if (!is_space && !is_mark && !is_within_word) word = kSpaceMark;
        if (!is_space) word += rest.substr(0, character.size);
        is_within_word = !is_space;
        rest.remove_prefix(character.size);
      }
    }
    move_pieces(word, tokens);
  }

  void decode(Token token, std::string& bytes) const override {
    append_with_spaces(vocabulary_.spelling(token), bytes);
  }

  bool adds_space() const override { return true; }
  bool usually_adds_bos() const override { return true; }
  bool usually_wants_nfc() const override { return false; }

 private:
  /// The best way to cut a word up to some place: its total score, and its last piece.
  struct Path {
    double score = 0;
    Token token = kNoToken;
    uint32_t start = 0;
  };

  /// Viterbi's algorithm, over the places between bytes.
  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
    for (size_t start = 0; start < word.size();) {
      const auto offer = [&](size_t end, Token token, double score) {
        const Path path{best[start].score + score, token, static_cast<uint32_t>(start)};
        if (best[end].token == kNoToken || path.score > best[end].score) best[end] = path;
      };
      const size_t next = start + first_character(word.substr(start)).size;
      for (size_t end = start; end < word.size() && (end == start || end - start < longest_piece_);) {
        end += first_character(word.substr(end)).size;
        const Token token = vocabulary_.find(word.substr(start, end - start));
        if (token != kNoToken) offer(end, token, scores_[token]);
        if (token == kNoToken && end == next) offer(end, unknown_, unknown_score_);
      }
      start = next;
    }
    return best;
  }

  /// Appends the word's likeliest pieces, and clears it. Neighbouring unknown characters make one token.
  void move_pieces(std::string& word, std::vector<Token>& tokens) const {
    if (word.empty()) return;
    const std::vector<Path> best = best_paths(word);
    const auto before = std::ssize(tokens);
    for (size_t end = word.size(); end > 0; end = best[end].start) {
      const Token token = best[end].token;
      if (token != unknown_ || end == word.size() || tokens.back() != unknown_) tokens.push_back(token);
    }
    std::reverse(tokens.begin() + before, tokens.end());
    word.clear();
  }

  const Vocabulary& vocabulary_;
  CharacterMap map_;
  std::vector<double> scores_;
  Token unknown_;
  double unknown_score_ = -kUnknownPenalty;
  size_t longest_piece_ = 0;
};

}  // namespace

std::unique_ptr<Encoding> make_unigram(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<Unigram>(metadata, vocabulary);
}

}  // namespace trivet
