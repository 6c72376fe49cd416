#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "chat/dialect.h"
#include "chat/request.h"
#include "text/chat_template.h"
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

  /// Throws if the model has no chat template, or a schema cannot be enforced.
  PreparedChat prepare(const ChatRequest& request) const;

 private:
  const Tokenizer& tokenizer_;
  std::optional<ChatTemplate> template_;
  Dialect dialect_;
  GrammarVocabulary vocabulary_;
};

}  // namespace trivet
