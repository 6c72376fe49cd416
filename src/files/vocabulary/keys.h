// How a GGUF file describes its tokenizer.
#pragma once

#include <cstdint>
#include <string_view>

namespace trivet {

enum class TokenType : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

/// The largest vocabularies have about 260,000 tokens.
inline constexpr int64_t kMaxTokens = int64_t{1} << 22;

/// Values of tokenizer_keys::kModel.
inline constexpr const char* kGemma4Tokenizer = "gemma4";
inline constexpr const char* kWordPieceTokenizer = "bert";
inline constexpr const char* kUnigramTokenizer = "t5";

/// How all vocabularies but the byte-level ones spell the space before a word.
inline constexpr std::string_view kSpaceMark = "▁";

namespace tokenizer_keys {

constexpr const char* kModel = "tokenizer.ggml.model";
constexpr const char* kPreTokenizer = "tokenizer.ggml.pre";
constexpr const char* kTokens = "tokenizer.ggml.tokens";
constexpr const char* kTypes = "tokenizer.ggml.token_type";
constexpr const char* kScores = "tokenizer.ggml.scores";
constexpr const char* kMerges = "tokenizer.ggml.merges";
constexpr const char* kBos = "tokenizer.ggml.bos_token_id";
constexpr const char* kEos = "tokenizer.ggml.eos_token_id";
constexpr const char* kEndOfTurn = "tokenizer.ggml.eot_token_id";
constexpr const char* kEndOfMessage = "tokenizer.ggml.eom_token_id";
/// Tokens of code completion ("fill in the middle") that end the piece being written.
constexpr const char* kFimPadding = "tokenizer.ggml.fim_pad_token_id";
constexpr const char* kFimRepository = "tokenizer.ggml.fim_rep_token_id";
constexpr const char* kFimSeparator = "tokenizer.ggml.fim_sep_token_id";
constexpr const char* kOllamaEndTokens = "tokenizer.ggml.eos_token_ids";
constexpr const char* kUnknown = "tokenizer.ggml.unknown_token_id";
/// BERT's names for BOS and EOS. GGUF misspells the second.
constexpr const char* kClassifier = "tokenizer.ggml.cls_token_id";
constexpr const char* kSeparator = "tokenizer.ggml.seperator_token_id";
constexpr const char* kPadding = "tokenizer.ggml.padding_token_id";
constexpr const char* kAddBos = "tokenizer.ggml.add_bos_token";
constexpr const char* kAddEos = "tokenizer.ggml.add_eos_token";
constexpr const char* kAddSpace = "tokenizer.ggml.add_space_prefix";
constexpr const char* kMetaspaceScheme = "tokenizer.ggml.metaspace.prepend_scheme";
constexpr const char* kCollapseSpaces = "tokenizer.ggml.remove_extra_whitespaces";
constexpr const char* kNormalizerNfc = "tokenizer.ggml.normalizer.nfc";
constexpr const char* kLowercase = "tokenizer.ggml.normalizer.lowercase";
constexpr const char* kStripAccents = "tokenizer.ggml.normalizer.strip_accents";
constexpr const char* kCharacterMap = "tokenizer.ggml.precompiled_charsmap";
constexpr const char* kSegmentCount = "tokenizer.ggml.token_type_count";
constexpr const char* kSuppressed = "tokenizer.ggml.suppress_tokens";
constexpr const char* kChatTemplate = "tokenizer.chat_template";
constexpr const char* kToolTemplate = "tokenizer.chat_template.tool_use";
/// A reranker's prompt: plain text, with "{query}" and "{document}" in it.
constexpr const char* kRerankTemplate = "tokenizer.chat_template.rerank";

// What `quantize` keeps of a tokenizer.json in keys of its own. They win over the standard keys.

/// The tokens besides EOS that end a reply.
constexpr const char* kEndTokens = "tokenizer.trivet.eos_token_ids";
/// Flags that override those of the pre-tokenizer's family.
constexpr const char* kNfc = "tokenizer.trivet.nfc";
constexpr const char* kIgnoreMerges = "tokenizer.trivet.ignore_merges";
/// SentencePiece's merges in their order, which scores can only approximate.
constexpr const char* kPieceMerges = "tokenizer.trivet.merges";
/// The added tokens that take the white space before them, and after them.
constexpr const char* kLeftStripTokens = "tokenizer.trivet.lstrip_token_ids";
constexpr const char* kRightStripTokens = "tokenizer.trivet.rstrip_token_ids";
/// Metaspace's "first" or "always".
constexpr const char* kPrependScheme = "tokenizer.trivet.prepend_scheme";
/// The most tokens in a text, where an embedder's publisher allows fewer than it has positions for.
constexpr const char* kMaxLength = "tokenizer.trivet.max_length";

}  // namespace tokenizer_keys
}  // namespace trivet
