#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "chat/reply_reader.h"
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

/// What one model makes of chat requests in OpenAI's form. Any thread may use it.
class ChatFormat {
 public:
  /// Keeps a reference to the tokenizer.
  ChatFormat(const Tokenizer& tokenizer, const Metadata& metadata);

  /// Reads `messages`, `tools`, `tool_choice`, `parallel_tool_calls`, `response_format`, `reasoning_effort`
  /// and `chat_template_kwargs`. Throws an Error that names what is wrong with them.
  PreparedChat prepare(const Fields& request) const;

 private:
  Thinking thinking_after(std::span<const Token> prompt) const;

  const Tokenizer& tokenizer_;
  std::optional<ChatTemplate> template_;
  Dialect dialect_;
  GrammarVocabulary vocabulary_;
};

}  // namespace trivet
