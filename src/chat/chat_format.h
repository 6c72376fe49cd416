#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "chat/prompt/images.h"
#include "chat/prompt/prompt_limit.h"
#include "chat/prompt/prompt_writer.h"
#include "chat/reply_grammar.h"
#include "chat/reply_reader.h"
#include "chat/request.h"
#include "text/grammar/grammar_filter.h"

namespace trivet {

/// What a job needs for one chat request. It must not outlive its ChatFormat.
struct PreparedChat {
  std::vector<Token> prompt;
  std::unique_ptr<ReplyReader> reader;
  /// Constrains sampling to a grammar. Null if the reply is unconstrained.
  std::unique_ptr<TokenFilter> filter;
  std::vector<TileSpan> tiles;
};

/// Likewise for several replies to one prompt.
struct PreparedReplies {
  std::vector<Token> prompt;
  std::vector<PreparedReply> replies;
  std::vector<TileSpan> tiles;
};

/// Turns chat requests into one model's prompts, reply readers and grammars. Thread-safe.
class ChatFormat {
 public:
  /// Keeps references to the tokenizer and to `images`, which is null for a model that reads only text.
  ChatFormat(const Tokenizer& tokenizer, const Metadata& metadata, const ImageFormat* images = nullptr);
  ChatFormat(const ChatFormat&) = delete;
  ChatFormat& operator=(const ChatFormat&) = delete;
  ~ChatFormat() = default;

  bool has_template() const { return template_.has_value(); }
  bool takes_images() const { return images_.has_value(); }
  const Dialect& dialect() const { return dialect_; }

  /// Throws PromptTooLong, or an Error if the model has no chat template, the template refuses the request
  /// even after fixups, or a schema cannot be enforced.
  PreparedChat prepare(const ChatRequest& request) const;
  PreparedReplies prepare_replies(const ChatRequest& request, size_t count) const;
  /// For a text with images that is continued as it is, with no template. It is the request's only message.
  PromptWithTiles prepare_raw(const ChatRequest& request) const;

 private:
  const Tokenizer& tokenizer_;
  std::optional<ChatTemplate> template_;
  Dialect dialect_;
  /// Empty if there is no template.
  std::optional<PromptWriter> writer_;
  GrammarVocabulary vocabulary_;
  std::optional<ImageTokens> images_;
};

}  // namespace trivet
