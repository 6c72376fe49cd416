#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/dialects/markup_grammar.h"
#include "chat/dialects/message_format.h"
#include "chat/reading/call_parser.h"
#include "text/json/client_json.h"

namespace trivet {

/// The tags around tool calls, as `Cursor` matches them. Any may be empty.
///
///     block_open  call_open ... call_close  call_open ... call_close  block_close
struct CallFrame {
  enum class Grouping : uint8_t {
    BlockPerCall,
    OneBlock,
    /// One block, in which the calls have brackets around them and commas between them.
    List,
    /// The reply is one call and nothing else.
    WholeReply,
  };

  Grouping grouping = Grouping::BlockPerCall;
  std::string_view block_open;
  std::string_view block_close;
  std::string_view call_open;
  std::string_view call_close;
  /// Null unless a reply is a series of messages, and each call is in one of its own.
  const MessageFormat* messages = nullptr;
  /// The family's templates render no calls, so the syntax is detected by `block_open` in the prompt or the
  /// vocabulary.
  bool is_known_by_tag = false;
};

/// One way to write tool calls. Each file of this folder that ends in _call.cpp has a kind of syntax, and a
/// table with the tags of the families that use it.
class CallSyntax {
 public:
  explicit CallSyntax(const CallFrame& frame) : frame_(frame) {}
  virtual ~CallSyntax() = default;

  const CallFrame& frame() const { return frame_; }
  /// Whether a call is a JSON object that holds the tool's name.
  virtual bool is_json() const { return false; }
  /// Whether the vocabulary alone shows that the model uses this syntax. Asked if the template shows none.
  virtual bool is_implied_by(const Tokenizer& /*tokenizer*/) const { return false; }
  /// Calls with their frame, as a model writes them.
  std::string write(std::span<const ToolCall> calls) const;
  /// A sample text that contains every tag of the syntax.
  virtual std::string markup() const;
  /// Whether a call starts here, within a block or without one.
  virtual bool is_at_call(Cursor& in) const { return in.is_at(frame_.call_open); }
  /// Whether the text after `block_open` looks like a call in this syntax, allowing placeholder names and
  /// values.
  virtual bool is_at_example(Cursor& in) const { return in.skip(frame_.call_open); }

  // These three cover one call, from `call_open` to `call_close`.

  virtual std::unique_ptr<CallParser> parser(const CallContext& context) const = 0;
  virtual Grammar::Rule grammar(MarkupGrammar& rules, const std::string& name,
                                SchemaCompiler& schema) const = 0;
  /// Numbers in `arguments` keep their spelling, so only `verbatim_json_text` can print them.
  virtual std::string write_call(const std::string& name, const Json& arguments) const = 0;

 private:
  CallFrame frame_;
};

/// A tag pattern as literal text, with 0 in place of the id wildcard.
std::string spelled(std::string_view tag);

}  // namespace trivet
