#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "server/protocols/common/whole_calls.h"
#include "server/route.h"

namespace trivet {

/// For protocols in which a reply is a list of blocks, each of which opens, grows and closes before the next:
/// a run of reasoning, a run of the answer, or a whole call.
class BlockWriter : public ReplyWriter {
 public:
  void write(Responder& responder, const JobOutput& output) final;

 protected:
  enum class Text : uint8_t { Reasoning, Answer };

  /// Closes the block that is open, if any. A reply without blocks gets an empty answer, since clients take
  /// an empty list for a broken response.
  void close_last_block(Responder& responder);
  bool has_calls() const { return has_calls_; }
  int reasoning_tokens() const { return reasoning_tokens_; }

 private:
  virtual void open_text(Responder& responder, Text kind) = 0;
  virtual void add_text(Responder& responder, Text kind, const std::string& more) = 0;
  virtual void close_text(Responder& responder, Text kind, const std::string& whole) = 0;
  virtual void add_call(Responder& responder, const ToolCall& call) = 0;

  void switch_to(Responder& responder, std::optional<Text> kind);

  std::optional<Text> open_;
  std::string text_;
  WholeCalls calls_;
  bool has_calls_ = false;
  int reasoning_tokens_ = 0;
  /// The tokens since the last event. They count towards the next one.
  int silent_tokens_ = 0;
};

}  // namespace trivet
