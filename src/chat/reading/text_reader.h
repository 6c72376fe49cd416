#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "chat/dialects/call_syntax.h"
#include "chat/reply_reader.h"

namespace trivet {

/// Adds to the last event if that is text of the same kind. Empty text adds nothing.
void append_text(ReplyEvent::Kind kind, std::string_view text, std::vector<ReplyEvent>& events);

/// How calls are to be read in one reply.
struct CallReading {
  const CallSyntax* syntax = nullptr;
  /// With no tools, calls are text.
  std::shared_ptr<const OfferedTools> tools;
  /// A grammar keeps the calls to their syntax.
  bool is_exact = false;
  /// The answer is JSON, so what looks like a call within it is part of a string.
  bool has_json_answer = false;
};

/// Like ReplyReader, but it takes text: whole characters, and the spellings of control tokens.
class TextReader {
 public:
  virtual ~TextReader() = default;

  virtual void read(std::string_view text, std::vector<ReplyEvent>& events) = 0;
  /// For a control token's spelling and for a template's text, in which every marker counts.
  virtual void read_markup(std::string_view text, std::vector<ReplyEvent>& events) { read(text, events); }
  virtual void finish(ReplyEnd end, std::vector<ReplyEvent>& events) = 0;
  /// Whether a control token means something here. If not, it is left out.
  virtual bool takes_control(std::string_view spelling) const = 0;
  virtual std::string end_of_reasoning() const = 0;
};

struct ThinkTags {
  std::string open;
  std::string close;
};

inline ThinkTags usual_think_tags() { return {"<think>", "</think>"}; }

/// Whether the reply starts after, before or inside its reasoning.
enum class Thinking : uint8_t { Over, MayStart, Started };

/// The reader for a reply that is an answer, optionally after reasoning between tags. With `follows_markup`,
/// leading white space is dropped.
std::unique_ptr<TextReader> think_reader(CallReading calls, ThinkTags tags, Thinking thinking,
                                         bool follows_markup);

/// The reader for a reply that is a series of messages, and starts inside a header. A marker for which
/// `has_token` is true counts only as that control token. If `calls.tools` is null, each message to a tool is
/// reported as a call, unparsed.
std::unique_ptr<TextReader> message_reader(CallReading calls,
                                           const std::function<bool(std::string_view)>& has_token);

}  // namespace trivet
