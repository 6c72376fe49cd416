#include "serving/embedding/input_format.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "files/vocabulary/keys.h"

namespace trivet {
namespace {

constexpr std::string_view kQueryField = "{query}";
constexpr std::string_view kDocumentField = "{document}";

std::string read_rerank_prompt(const Metadata& metadata, const Pooling& pooling) {
  if (pooling.task != Pooling::Task::Rerank || pooling.is_bidirectional) return "";
  std::string prompt = metadata.get_or<std::string>(tokenizer_keys::kRerankTemplate, "");
  if (prompt.find(kDocumentField, prompt.find(kQueryField)) == std::string::npos) {
    fail("the reranker's {} must have {} and then {}; download or convert the model again",
         tokenizer_keys::kRerankTemplate, kQueryField, kDocumentField);
  }
  return prompt;
}

void append_tokens(const std::vector<Token>& more, std::vector<Token>& tokens) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

}  // namespace

InputFormat::InputFormat(const Tokenizer& tokenizer, const Metadata& metadata, const Pooling& pooling,
                         size_t limit)
    : tokenizer_(tokenizer),
      limit_(limit),
      has_segments_(pooling.has_segments),
      doubles_separator_(metadata.get<std::string>(tokenizer_keys::kModel) != kWordPieceTokenizer),
      prompt_(read_rerank_prompt(metadata, pooling)) {
  if (const TextFrame frame = plain_frame(); frame.before.size() + frame.after.size() >= limit)
    fail("a context of {} leaves no room for a text; raise -c", limit);
}

TextFrame InputFormat::plain_frame() const {
  TextFrame frame{.parses_special = true};
  if (const std::optional<Token> bos = tokenizer_.bos(); bos && tokenizer_.adds_bos()) frame.before = {*bos};
  if (const std::optional<Token> eos = tokenizer_.added_eos()) frame.after = {*eos};
  return frame;
}

TextFrame InputFormat::pair_frame(std::string_view query) const {
  TextFrame frame = plain_frame();
  frame.parses_special = false;
  frame.is_second_segment = has_segments_ && !doubles_separator_;
  append_tokens(first_tokens("", query, limit_, /*parse_special=*/false), frame.before);
  append_tokens(frame.after, frame.before);
  if (doubles_separator_) append_tokens(frame.after, frame.before);
  return frame;
}

std::optional<TextFrame> InputFormat::prompt_frame(std::string_view query) const {
  const std::string_view prompt = prompt_;
  const size_t query_start = prompt.find(kQueryField);
  const size_t query_end = query_start + kQueryField.size();
  const size_t document_start = prompt.find(kDocumentField, query_end);
  // A space belongs to the token that follows it.
  const size_t lead_start = prompt.find_last_not_of(' ', document_start - 1) + 1;

  MarkedText start(prompt.substr(0, query_start));
  start.append(query, /*quoted=*/true);
  start.append(prompt.substr(query_end, lead_start - query_end));
  std::optional<std::vector<Token>> before = tokenizer_.encode_marked_within(limit_, start, /*add_bos=*/true);
  if (!before) return std::nullopt;
  return TextFrame{
      .before = *std::move(before),
      .after = tokenizer_.encode(prompt.substr(document_start + kDocumentField.size()), {.add_bos = false}),
      .lead = std::string(prompt.substr(lead_start, document_start - lead_start))};
}

std::optional<TextFrame> InputFormat::query_frame(std::string_view query) const {
  std::optional<TextFrame> frame = prompt_.empty() ? pair_frame(query) : prompt_frame(query);
  if (frame && frame->before.size() + frame->after.size() >= limit_) return std::nullopt;
  return frame;
}

std::vector<Token> InputFormat::first_tokens(std::string_view lead, std::string_view text, size_t count,
                                             bool parse_special) const {
  // Cutting a text changes only the tokens near the cut. WordPiece's may be those of a word of 100
  // characters.
  constexpr size_t kUnsureTokens = 128;
  constexpr size_t kUsualTokenBytes = 8;
  for (size_t bytes = kUsualTokenBytes * (count + kUnsureTokens);; bytes *= 2) {
    std::vector<Token> tokens = tokenizer_.encode(std::string(lead).append(text.substr(0, bytes)),
                                                  {.add_bos = false, .parse_special = parse_special});
    if (bytes < text.size() && tokens.size() < count + kUnsureTokens) continue;
    tokens.resize(std::min(tokens.size(), count));
    return tokens;
  }
}

std::optional<EncodedText> InputFormat::encode(const TextFrame& frame, std::string_view text,
                                               bool truncates) const {
  const size_t room = limit_ - frame.before.size() - frame.after.size();
  const std::vector<Token> own =
      first_tokens(frame.lead, text, truncates ? room : room + 1, frame.parses_special);
  if (own.size() > room) return std::nullopt;
  EncodedText encoded{.tokens = frame.before};
  append_tokens(own, encoded.tokens);
  append_tokens(frame.after, encoded.tokens);
  if (encoded.tokens.empty()) fail("a text is empty, and this model has no token for that; leave it out");
  if (frame.is_second_segment) encoded.second_segment = static_cast<int>(own.size() + frame.after.size());
  return encoded;
}

}  // namespace trivet
