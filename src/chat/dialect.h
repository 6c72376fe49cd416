#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "chat/prompt/chat_template.h"
#include "chat/reply_reader.h"
#include "chat/tools/tools.h"

namespace trivet {

struct CallReading;
struct ReplyOpening;
struct TemplateFindings;
class CallSyntax;

struct Tags {
  std::string_view open;
  std::string_view close;
};

/// How one model marks its reasoning and its tool calls, as learned from its template. Any thread may use it.
class Dialect {
 public:
  /// Keeps a reference to the tokenizer.
  Dialect(const Tokenizer& tokenizer, const std::optional<ChatTemplate>& chat_template);

  /// Whether the template describes the tools to the model. If not, a system message must.
  bool lists_tools() const;
  /// Whether the template writes earlier calls. If not, they have to be part of a message's content.
  bool writes_calls() const;
  /// Formats calls as the model would write them. Their arguments are JSON objects.
  std::string write_calls(std::span<const ToolCall> calls) const;
  /// The tags around reasoning. Empty if the template shows none.
  Tags think_tags() const;
  /// A warning if the template has tools in a syntax that we cannot parse. Otherwise empty.
  std::string warning() const;

  /// The reader for a chat that offers no tools. If the model addresses a message to a tool anyway, it is
  /// reported as a call, with the recipient as its name and the raw text as its arguments.
  std::unique_ptr<ReplyReader> reader(std::span<const Token> prompt) const;

  // The rest is for prepare_reply().

  const CallSyntax& syntax() const { return *syntax_; }
  /// `continued` is the text of a last assistant message, if the prompt ends with one.
  ReplyOpening opening(std::span<const Token> prompt, std::string_view continued) const;
  std::unique_ptr<ReplyReader> reader(const ReplyOpening& opening, const CallReading& calls) const;
  const Tokenizer& tokenizer() const { return *tokenizer_; }

 private:
  const Tokenizer* tokenizer_;
  std::shared_ptr<const TemplateFindings> found_;
  const CallSyntax* syntax_;
};

}  // namespace trivet
