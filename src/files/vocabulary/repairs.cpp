#include "files/vocabulary/repairs.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "files/vocabulary/keys.h"
#include "files/vocabulary/pre_tokenizers.h"
#include "files/vocabulary/sentence_piece_keys.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using Spellings = std::vector<std::string>;
using TokenTypes = std::vector<int64_t>;

/// A token by which a well-known vocabulary is recognised.
struct Signature {
  size_t id;
  std::string_view spelling;
  std::string_view pre_tokenizer;
};

constexpr std::string_view kDeepSeekStart = "<｜begin▁of▁sentence｜>";

constexpr std::array kSignatures{
    Signature{128009, "<|eot_id|>", "llama-bpe"},
    Signature{151643, "<|endoftext|>", "qwen2"},
    Signature{199999, "<|endoftext|>", "gpt-4o"},
    Signature{100257, "<|endoftext|>", "dbrx"},
    Signature{50256, "<|endoftext|>", "gpt-2"},
    Signature{3, "[INST]", "tekken"},
    Signature{3, "<repo_name>", "smollm"},
    Signature{32013, kDeepSeekStart, "deepseek-coder"},
    Signature{100000, kDeepSeekStart, "deepseek-llm"},
    Signature{0, kDeepSeekStart, "deepseek-v3"},
};

bool holds_text(const Metadata& metadata, std::string_view key, std::string_view text) {
  const auto* value = metadata.find_if_type<std::string>(key);
  return value != nullptr && *value == text;
}

/// Gives the type `to` to the tokens of the type `from` whose spelling `matches`.
void retype_tokens(Metadata& metadata, const Spellings& tokens, TokenType from, TokenType to,
                   bool (*matches)(std::string_view)) {
  const auto* stored = metadata.find_if_type<TokenTypes>(keys::kTypes);
  if (stored == nullptr || stored->size() != tokens.size()) return;
  TokenTypes types = *stored;
  for (size_t id = 0; id < types.size(); ++id) {
    if (types[id] == static_cast<int64_t>(from) && matches(tokens[id])) types[id] = static_cast<int64_t>(to);
  }
  if (types != *stored) metadata.set(keys::kTypes, std::move(types));
}

/// Converters pad a short vocabulary with "[PAD0]", "[PAD1]" and so on.
bool is_padding(std::string_view spelling) {
  return spelling.starts_with("[PAD") && spelling.size() > 5 &&
         spelling.find_first_not_of("0123456789", 4) == spelling.size() - 1 && spelling.ends_with(']');
}

/// Ollama labels every tokenizer.json as byte-level, even one that holds a SentencePiece vocabulary.
void relabel_sentence_piece(Metadata& metadata, const Spellings& tokens) {
  const auto has = [&](std::string_view spelling) {
    return std::ranges::find(tokens, spelling) != tokens.end();
  };
  const auto* merges = metadata.find_if_type<Spellings>(keys::kMerges);
  if (merges == nullptr || !has("<0x0A>") || !has("▁")) return;
  metadata.set(keys::kModel, std::string("llama"));
  metadata.set(keys::kScores, scores_of_merges(*merges, tokens));
  metadata.set(keys::kPieceMerges, *merges);
  metadata.erase(keys::kMerges);
  retype_tokens(metadata, tokens, TokenType::Normal, TokenType::Byte, is_byte_spelling);
}

/// Ollama labels Gemma 4's vocabulary as SentencePiece, but its scores are only the tokens' ids.
void relabel_gemma4(Metadata& metadata, const Spellings& tokens) {
  metadata.set(keys::kModel, std::string(kGemma4Tokenizer));
  retype_tokens(metadata, tokens, TokenType::Normal, TokenType::Byte, is_byte_spelling);
}

void infer_pre_tokenizer(Metadata& metadata, const Spellings& tokens, std::string_view name) {
  const auto* const signature = std::ranges::find_if(kSignatures, [&](const Signature& mark) {
    return mark.id < tokens.size() && tokens[mark.id] == mark.spelling;
  });
  if (signature != kSignatures.end()) name = signature->pre_tokenizer;
  if (!name.empty()) metadata.set(keys::kPreTokenizer, std::string(name));
}

/// Fills in UNK, BOS and EOS from SentencePiece's first three tokens, if the file does not name them.
void name_usual_pieces(Metadata& metadata, const Spellings& tokens) {
  constexpr std::array<std::pair<const char*, std::string_view>, 3> kUsual{
      {{keys::kUnknown, "<unk>"}, {keys::kBos, "<s>"}, {keys::kEos, "</s>"}}};
  for (size_t id = 0; id < std::min(kUsual.size(), tokens.size()); ++id) {
    const auto& [key, spelling] = kUsual.at(id);
    if (!metadata.contains(key) && tokens[id] == spelling) metadata.set(key, static_cast<int64_t>(id));
  }
}

/// Early files of encoders leave out the tokens around a text, or have BERT's names for them.
void name_text_ends(Metadata& metadata, const Spellings& tokens) {
  const auto name = [&](const char* key, const char* other_key, std::array<std::string_view, 2> usual) {
    const auto found = std::ranges::find_first_of(tokens, usual);
    if (const auto* id = metadata.find_if_type<int64_t>(other_key)) {
      metadata.set(key, int64_t{*id});
    } else if (!metadata.contains(key) && found != tokens.end()) {
      metadata.set(key, int64_t{found - tokens.begin()});
    }
  };
  name(keys::kBos, keys::kClassifier, {"[CLS]", "<s>"});
  name(keys::kEos, keys::kSeparator, {"[SEP]", "</s>"});
  name(keys::kUnknown, keys::kUnknown, {"[UNK]", "<unk>"});
  metadata.set(keys::kAddBos, true);
  metadata.set(keys::kAddEos, true);
}

/// Early files do not say whether WordPiece lowers the case, but only a cased vocabulary has a word "A".
void infer_case(Metadata& metadata, const Spellings& tokens) {
  const bool lowercase = metadata.get_or(keys::kLowercase, std::ranges::find(tokens, "▁A") == tokens.end());
  metadata.set(keys::kLowercase, lowercase);
  metadata.set(keys::kStripAccents, metadata.get_or(keys::kStripAccents, lowercase));
}

}  // namespace

void repair_tokenizer(Metadata& metadata, std::string_view usual_pre_tokenizer) {
  const auto* tokens = metadata.find_if_type<Spellings>(keys::kTokens);
  if (tokens == nullptr) return;
  // Typed as user-defined, padding tokens would be matched in a user's text and printed in replies.
  retype_tokens(metadata, *tokens, TokenType::UserDefined, TokenType::Unused, is_padding);

  const bool names_pre_tokenizer = metadata.contains(keys::kPreTokenizer) &&
                                   !holds_text(metadata, keys::kPreTokenizer, kUnnamedPreTokenizer);
  const auto is_byte_level = [&] { return holds_text(metadata, keys::kModel, "gpt2"); };
  if (!names_pre_tokenizer && is_byte_level()) relabel_sentence_piece(metadata, *tokens);
  if (!names_pre_tokenizer && is_byte_level()) infer_pre_tokenizer(metadata, *tokens, usual_pre_tokenizer);
  if (holds_text(metadata, keys::kModel, "llama") &&
      holds_text(metadata, keys::kPreTokenizer, kGemma4Tokenizer))
    relabel_gemma4(metadata, *tokens);
  if (holds_text(metadata, keys::kModel, "llama")) name_usual_pieces(metadata, *tokens);
  const bool is_word_piece = holds_text(metadata, keys::kModel, kWordPieceTokenizer);
  if (is_word_piece || holds_text(metadata, keys::kModel, kUnigramTokenizer))
    name_text_ends(metadata, *tokens);
  if (is_word_piece) infer_case(metadata, *tokens);
  // Early files say that Gemma 4 wants no BOS, but it writes nonsense without one.
  if (holds_text(metadata, keys::kModel, kGemma4Tokenizer)) metadata.set(keys::kAddBos, true);
}

}  // namespace trivet
