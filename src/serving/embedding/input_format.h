#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/pooling.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// What the model reads for one text, or for a query with one document.
struct EncodedText {
  std::vector<Token> tokens;
  /// As in TokenRun.
  int second_segment = 0;
};

/// The tokens that go around a text.
struct TextFrame {
  std::vector<Token> before;
  std::vector<Token> after;
  /// Text that is tokenized together with the text's start.
  std::string lead;
  /// Whether the text and what follows it are the second segment of a pair.
  bool is_second_segment = false;
  /// Whether spellings such as "[SEP]" in the text stand for their control tokens.
  bool parses_special = false;
};

/// Turns the texts of an embedder or a reranker into tokens. Its time for a text depends on the limit, and
/// not on how far the text goes beyond it. Any thread may use it.
class InputFormat {
 public:
  /// The tokenizer outlives it. `limit` is the most tokens in a text, with its frame.
  InputFormat(const Tokenizer& tokenizer, const Metadata& metadata, const Pooling& pooling, size_t limit);

  size_t limit() const { return limit_; }

  /// For an embedder's texts.
  TextFrame plain_frame() const;
  /// For a reranker's documents. Empty if the query leaves no room for one.
  std::optional<TextFrame> query_frame(std::string_view query) const;
  /// Empty if the text is too long, unless `truncates` lets its end be dropped.
  std::optional<EncodedText> encode(const TextFrame& frame, std::string_view text, bool truncates) const;

 private:
  /// The text's first `count` tokens, or all if it has fewer.
  std::vector<Token> first_tokens(std::string_view lead, std::string_view text, size_t count,
                                  bool parse_special) const;
  TextFrame pair_frame(std::string_view query) const;
  std::optional<TextFrame> prompt_frame(std::string_view query) const;

  const Tokenizer& tokenizer_;
  size_t limit_;
  bool has_segments_;
  /// RoBERTa has two separators between the texts of a pair, and BERT has one.
  bool doubles_separator_;
  /// The prompt of a reranker that is a decoder, and otherwise empty.
  std::string prompt_;
};

}  // namespace trivet
