#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "chat/prompt/prompt_writer.h"
#include "chat/prompt_limit.h"
#include "chat/reply_reader.h"
#include "chat/request.h"
#include "text/grammar/grammar_filter.h"

namespace trivet {

/// It does not outlive its ChatFormat.
struct PreparedChat {
  std::vector<Token> prompt;
  std::unique_ptr<ReplyReader> reader;
  /// Null if the reply is free.
  std::unique_ptr<TokenFilter> filter;
};

/// What one model makes of chat requests. Any thread may use it.
class ChatFormat {
 public:
  /// Keeps a reference to the tokenizer.
  ChatFormat(const Tokenizer& tokenizer, const Metadata& metadata);
  ChatFormat(const ChatFormat&) = delete;
  ChatFormat& operator=(const ChatFormat&) = delete;
  ~ChatFormat() = default;

  bool has_template() const { return template_.has_value(); }
  const Dialect& dialect() const { return dialect_; }

  /// Throws PromptTooLong, or an Error if the model has no chat template, the template refuses even the
  /// mended request, or a schema cannot be enforced.
  PreparedChat prepare(const ChatRequest& request) const;

 private:
  const Tokenizer& tokenizer_;
  std::optional<ChatTemplate> template_;
  Dialect dialect_;
  /// Empty if there is no template.
  std::optional<PromptWriter> writer_;
  GrammarVocabulary vocabulary_;
};

}  // namespace trivet
