#include "chat/reading/call_extractor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "chat/dialects/registry.h"

namespace trivet {

void append_text(ReplyEvent::Kind kind, std::string_view text, std::vector<ReplyEvent>& events) {
  if (text.empty()) return;
  if (events.empty() || events.back().kind != kind) events.push_back({kind, ""});
  events.back().text += text;
}

CallExtractor::CallExtractor(CallReading reading, ReplyEvent::Kind kind, bool follows_markup,
                             std::string recipient)
    : reading_(std::move(reading)),
      kind_(kind),
      recipient_(std::move(recipient)),
      trimmer_(follows_markup),
      step_(recipient_.empty() ? &CallExtractor::read_text : &CallExtractor::read_opening),
      syntax_(reading_.syntax) {}

void CallExtractor::read(std::string_view text, std::vector<ReplyEvent>& events) {
  if (reading_.tools->offer().tools.empty()) {
    append_text(kind_, trimmer_.add(text), events);
    if (kind_ == ReplyEvent::Kind::Answer) append_text(kind_, trimmer_.flush(), events);
    return;
  }
  text_ += text;
  parse(Cursor::Source::Growing, events);
}

void CallExtractor::finish(ReplyEnd end, std::vector<ReplyEvent>& events) {
  if (!reading_.tools->offer().tools.empty())
    parse(end == ReplyEnd::Finished ? Cursor::Source::Finished : Cursor::Source::CutShort, events);
  if (end == ReplyEnd::Finished && !calls_in_reasoning_.empty()) {
    for (const auto& [name, arguments] : calls_in_reasoning_) {
      using enum ReplyEvent::Kind;
      events.insert(events.end(), {{CallStart, name}, {CallArguments, arguments}, {CallEnd, ""}});
    }
    return;
  }
  append_text(kind_, trimmer_.add(std::string_view{text_}.substr(emitted_)), events);
  if (kind_ == ReplyEvent::Kind::Answer) append_text(kind_, trimmer_.flush(), events);
}

bool CallExtractor::may_be_in_value() const {
  if (step_ != &CallExtractor::read_opening && step_ != &CallExtractor::read_call) return false;
  const std::string_view unread = without_space(std::string_view{text_}.substr(position_));
  if (parser_ && parser_->is_in_string() && unread.empty()) return true;
  // The parser waits for more, which may be what follows a complete call.
  const CallFrame& frame = syntax_->frame();
  return std::ranges::none_of(
      std::array<std::string_view, 3>{"}", frame.call_close, frame.block_close},
      [&](std::string_view end) { return !end.empty() && unread.ends_with(without_space(end)); });
}

void CallExtractor::parse(Cursor::Source source, std::vector<ReplyEvent>& events) {
  Cursor in(text_, position_, source);
  for (Parsing progress = Parsing::Going; progress != Parsing::Done; position_ = in.position()) {
    progress = (this->*step_)(in);
    if (in.is_starved()) break;
    if (progress == Parsing::Malformed) abandon_call(in);
  }
  // A streamed call cannot be retracted, so a short one is held until it is known to be valid.
  constexpr size_t kHeldArguments = 128;
  if (parser_ && kind_ == ReplyEvent::Kind::Answer && !needs_block_close_ && !parser_->name().empty() &&
      parser_->arguments().size() > kHeldArguments) {
    stream_call();
  }
  events.insert(events.end(), events_.begin(), events_.end());
  events_.clear();
}

Parsing CallExtractor::enter(Step step) {
  step_ = step;
  return Parsing::Going;
}

Parsing CallExtractor::read_text(Cursor& in) {
  const int byte = in.peek();
  if (byte == Cursor::kEnd) return Parsing::Done;
  const CallFrame& frame = syntax_->frame();
  const bool is_space = is_among(byte, kWhiteSpace);
  const bool ends_broken_call =
      is_in_broken_call_ && (in.is_at(frame.block_close) || in.is_at(frame.call_close));
  const bool starts_call = !is_space && is_at_call_in_text(in);
  if (in.is_starved()) return Parsing::Going;
  if (starts_call) {
    call_start_ = in.position();
    return enter(&CallExtractor::read_opening);
  }
  if (ends_broken_call) is_in_broken_call_ = false;
  follow_lines(byte);
  in.advance();
  if (!is_space || calls_in_reasoning_.empty()) emit_text(in.position(), kind_);
  return Parsing::Going;
}

bool CallExtractor::is_at_call_in_text(Cursor& in) const {
  const CallFrame& frame = reading_.syntax->frame();
  const bool is_whole = frame.grouping == CallFrame::Grouping::WholeReply;
  if (is_in_broken_call_ || (calls_ > 0 && !reading_.tools->offer().allows_several)) return false;
  if ((is_whole || reading_.has_json_answer) && trimmer_.has_text()) return false;
  if (is_whole) return reading_.syntax->is_json() && is_among(in.peek(), reading_.is_exact ? "{" : "{[");
  const bool is_quoted = in.position() > 0 && text_[in.position() - 1] == '`' && !reading_.is_exact;
  if (in.is_at(frame.block_open)) return !is_quoted;
  // Models often leave out the block's opening tag. Within a line, only the call's own tag can stand for it.
  const bool has_own_tags =
      frame.grouping == CallFrame::Grouping::BlockPerCall && frame.call_open.starts_with('<');
  return (starts_line_ || (has_own_tags && !is_quoted)) && !is_in_fence_ && reading_.syntax->is_at_call(in);
}

void CallExtractor::follow_lines(int byte) {
  constexpr int kFence = 3;
  line_backticks_ = byte == '`' && (starts_line_ || line_backticks_ > 0) ? line_backticks_ + 1 : 0;
  if (line_backticks_ == kFence) is_in_fence_ = !is_in_fence_;
  starts_line_ = byte == '\n' || (starts_line_ && is_among(byte, kWhiteSpace));
}

Parsing CallExtractor::read_opening(Cursor& in) {
  const CallFrame& frame = reading_.syntax->frame();
  const bool opens_block = in.skip_repeated(frame.block_open);
  const bool is_whole = frame.grouping == CallFrame::Grouping::WholeReply;
  const bool is_announced = !recipient_.empty() || (!is_whole && (opens_block || is_in_block_));
  const bool is_exact = reading_.is_exact && (is_announced || is_whole);
  if (!is_exact && !in.skip("```json")) in.skip("```");
  const CallSyntax& syntax = !opens_block ? (is_in_block_ ? *syntax_ : *reading_.syntax)
                             : is_exact   ? *reading_.syntax
                                          : syntax_at(in);
  const bool is_list = syntax.frame().grouping == CallFrame::Grouping::List;
  const bool opens_list = (is_list || (!is_exact && syntax.is_json())) && in.skip("[");
  if (in.is_starved() || (is_exact && is_list && opens_block && !opens_list)) return Parsing::Malformed;

  syntax_ = &syntax;
  is_in_list_ = opens_list || (is_in_list_ && !opens_block);
  needs_block_close_ = !is_announced && !is_whole && !(starts_line_ && frame.call_open.starts_with('<'));
  context_ = {reading_.tools.get(), is_exact, is_announced, recipient_};
  parser_ = syntax.parser(context_);
  return enter(&CallExtractor::read_call);
}

/// Families that share a block's tag differ in what is inside, and their models mix them up.
const CallSyntax& CallExtractor::syntax_at(Cursor& in) const {
  const size_t start = in.position();
  const auto fits = [&](const CallSyntax& syntax) {
    if (without_space(syntax.frame().block_open) != without_space(reading_.syntax->frame().block_open))
      return false;
    const bool is_there = syntax.is_at_example(in);
    in.seek(start);
    return is_there;
  };
  if (fits(*reading_.syntax)) return *reading_.syntax;
  for (const auto& syntax : call_syntaxes()) {
    if (fits(*syntax)) return *syntax;
  }
  return *reading_.syntax;
}

Parsing CallExtractor::read_call(Cursor& in) {
  const Parsing progress = parser_->step(in);
  return progress == Parsing::Done && !in.is_starved() ? enter(&CallExtractor::read_closing) : progress;
}

/// A call is accepted only once the following text cannot be more of its arguments.
Parsing CallExtractor::read_closing(Cursor& in) {
  const CallFrame& frame = syntax_->frame();
  const bool has_comma = in.skip(",") || in.skip(";");
  const bool is_in_list = is_in_list_ && !in.skip("]");
  const size_t before_fence = in.position();
  if (!in.skip("```") || !in.is_at(frame.block_close)) in.seek(before_fence);
  const bool is_closed = in.skip(frame.block_close);
  const bool has_next = !is_closed && (in.is_at(frame.block_open) || syntax_->is_at_call(in) ||
                                       (is_in_list && has_comma && !syntax_->is_json()));
  const bool is_sure =
      is_closed || (!needs_block_close_ &&
                    (has_next || in.is_at_end() || (!is_in_list && may_text_follow(in, has_comma))));
  if (in.is_starved() || !is_sure || !meets_schema()) return Parsing::Malformed;

  is_in_block_ = has_next;
  is_in_list_ = is_in_list && has_next;
  accept_call();
  if (calls_in_reasoning_.empty()) emitted_ = in.position();
  return enter(&CallExtractor::read_after_call);
}

bool CallExtractor::may_text_follow(Cursor& in, bool has_comma) const {
  const CallFrame& frame = syntax_->frame();
  if (context_.is_exact) return frame.block_close.empty();
  if (frame.grouping == CallFrame::Grouping::WholeReply || has_comma ||
      is_among(in.peek_past_space(), "<:\"'{}]"))
    return false;
  if (frame.block_close.empty()) return true;
  // The closing tag may be missing. But if it comes soon, the text before it was meant to be in the call.
  constexpr size_t kSoon = 256;
  const size_t start = in.position();
  const bool ends_line = in.peek() == '\n';
  while (in.position() < start + kSoon && in.peek() != Cursor::kEnd && in.peek() != '<') in.advance();
  const bool is_closed_soon = in.is_at(frame.block_close);
  in.seek(start);
  return ends_line && !is_closed_soon;
}

bool CallExtractor::meets_schema() const {
  const bool is_enforced = reading_.tools->is_enforced(parser_->name());
  if (!is_enforced && !parser_->needs_schema()) return true;
  try {
    reading_.tools->schema(parser_->name())->check(parser_->arguments() + "}");
    return true;
  } catch (const Error&) {
    // The request demands a valid call, so falling back to text would be wrong.
    if (is_enforced && context_.is_exact) throw;
    return false;
  }
}

Parsing CallExtractor::read_after_call(Cursor& in) {
  const CallFrame& frame = syntax_->frame();
  const size_t start = in.position();
  // The opening tag is sometimes written in place of the closing one.
  const bool is_stray = in.skip(frame.block_close) || in.skip(frame.call_close) ||
                        (in.skip(frame.block_open) && in.is_at_end() && !in.was_cut_short());
  if (!is_stray) in.seek(start);
  const bool goes_on = !is_stray && is_in_block_ && reading_.tools->offer().allows_several;
  if (goes_on) in.skip_space();
  if (in.is_starved()) return Parsing::Going;
  if (calls_in_reasoning_.empty()) emitted_ = in.position();
  is_in_block_ = goes_on;
  call_start_ = in.position();
  starts_line_ = true;
  if (is_stray) return Parsing::Going;
  return enter(goes_on ? &CallExtractor::read_opening : &CallExtractor::read_text);
}

void CallExtractor::emit_text(size_t end, ReplyEvent::Kind kind) {
  calls_in_reasoning_.clear();
  append_text(kind, trimmer_.add(std::string_view{text_}.substr(emitted_, end - emitted_)), events_);
  emitted_ = end;
}

void CallExtractor::stream_call() {
  if (streamed_ == 0) events_.push_back({ReplyEvent::Kind::CallStart, parser_->name()});
  append_text(ReplyEvent::Kind::CallArguments, std::string_view{parser_->arguments()}.substr(streamed_),
              events_);
  streamed_ = parser_->arguments().size();
}

void CallExtractor::accept_call() {
  if (kind_ == ReplyEvent::Kind::Reasoning) {
    calls_in_reasoning_.push_back({parser_->name(), parser_->arguments() + "}"});
  } else {
    stream_call();
    append_text(ReplyEvent::Kind::CallArguments, "}", events_);
    events_.push_back({ReplyEvent::Kind::CallEnd, ""});
    trimmer_.interrupt();
    ++calls_;
  }
  parser_.reset();
  streamed_ = 0;
}

/// Parsing resumes where the call failed. The text before that is not searched again, as it may quote other
/// calls.
void CallExtractor::abandon_call(Cursor& in) {
  const CallFrame& frame = syntax_->frame();
  if (parser_ && context_.is_exact && !in.was_cut_short() && reading_.tools->is_enforced(parser_->name()))
    fail("the model's call of '{}' cannot be read; it may give one argument twice", parser_->name());
  in.seek(std::min(std::max(position_, call_start_ + 1), text_.size()));
  is_in_broken_call_ = parser_ && !parser_->name().empty() &&
                       (context_.is_announced || !needs_block_close_) &&
                       !(frame.block_close.empty() && frame.call_close.empty());
  emit_text(in.position(), streamed_ > 0 ? ReplyEvent::Kind::CallAbandoned : kind_);
  parser_.reset();
  streamed_ = 0;
  is_in_block_ = is_in_list_ = starts_line_ = false;
  step_ = &CallExtractor::read_text;
}

}  // namespace trivet
