#include "server/protocols/common/block_writer.h"

#include <utility>

namespace trivet {

void BlockWriter::write(Responder& responder, const JobOutput& output) {
  using Kind = ReplyEvent::Kind;
  if (output.choice) ++silent_tokens_;
  for (const ReplyEvent& event : output.events) {
    const int tokens = std::exchange(silent_tokens_, 0);
    if (event.kind == Kind::Reasoning) reasoning_tokens_ += tokens;
    const bool is_text =
        event.kind == Kind::Reasoning || event.kind == Kind::Answer || event.kind == Kind::CallAbandoned;
    if (const std::optional<ToolCall> call = calls_.add(event)) {
      switch_to(responder, std::nullopt);
      add_call(responder, *call);
      has_calls_ = true;
    } else if (is_text && !event.text.empty()) {
      const Text kind = event.kind == Kind::Reasoning ? Text::Reasoning : Text::Answer;
      switch_to(responder, kind);
      add_text(responder, kind, event.text);
      text_ += event.text;
    }
  }
}

void BlockWriter::close_last_block(Responder& responder) {
  if (!open_ && !has_calls_) switch_to(responder, Text::Answer);
  switch_to(responder, std::nullopt);
}

void BlockWriter::switch_to(Responder& responder, std::optional<Text> kind) {
  if (kind == open_) return;
  if (open_) close_text(responder, *open_, std::exchange(text_, ""));
  open_ = kind;
  if (open_) open_text(responder, *open_);
}

}  // namespace trivet
