#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reading/text_reader.h"
#include "chat/reading/text_trimmer.h"

namespace trivet {

/// Extracts the tool calls from one section of a reply: its reasoning, its answer or a message. Whatever
/// turns out not to be a call is emitted as text.
class CallExtractor {
 public:
  /// `kind` is Reasoning or Answer. In reasoning, calls count only if the model ends its reply with them.
  /// With a `recipient`, the text is the arguments for that tool.
  CallExtractor(CallReading reading, ReplyEvent::Kind kind, bool follows_markup, std::string recipient = "");

  void read(std::string_view text, std::vector<ReplyEvent>& events);
  void finish(ReplyEnd end, std::vector<ReplyEvent>& events);
  /// Whether a control token here may be part of a call's arguments, and so has to be spelled out.
  bool may_be_in_value() const;

 private:
  using Step = Parsing (CallExtractor::*)(Cursor&);

  void parse(Cursor::Source source, std::vector<ReplyEvent>& events);
  Parsing enter(Step step);

  // The steps, as Cursor describes them.
  Parsing read_text(Cursor& in);
  Parsing read_opening(Cursor& in);
  Parsing read_call(Cursor& in);
  Parsing read_closing(Cursor& in);
  Parsing read_after_call(Cursor& in);

  bool is_at_call_in_text(Cursor& in) const;
  const CallSyntax& syntax_at(Cursor& in) const;
  bool may_text_follow(Cursor& in, bool has_comma) const;
  bool meets_schema() const;
  void follow_lines(int byte);

  /// Emits the text up to `end`. Calls held from the reasoning become text too, since the reply went on after
  /// them.
  void emit_text(size_t end, ReplyEvent::Kind kind);
  void stream_call();
  void accept_call();
  void abandon_call(Cursor& in);

  CallReading reading_;
  ReplyEvent::Kind kind_;
  std::string recipient_;
  TextTrimmer trimmer_;
  std::vector<ReplyEvent> events_;
  Step step_;

  std::string text_;
  size_t position_ = 0;
  /// The text before this position has been emitted, as text or as calls.
  size_t emitted_ = 0;
  bool starts_line_ = true;
  int line_backticks_ = 0;
  bool is_in_fence_ = false;
  /// In the rest of a malformed call, whose values may quote other calls.
  bool is_in_broken_call_ = false;
  int calls_ = 0;
  std::vector<ToolCall> calls_in_reasoning_;

  // The state of the current call.
  const CallSyntax* syntax_;
  size_t call_start_ = 0;
  bool is_in_block_ = false;
  bool is_in_list_ = false;
  CallContext context_;
  /// Without the block's opening tag, JSON or tags within a line are a call only if its closing tag follows.
  bool needs_block_close_ = false;
  std::unique_ptr<CallParser> parser_;
  /// How many bytes of the arguments have been emitted.
  size_t streamed_ = 0;
};

}  // namespace trivet
