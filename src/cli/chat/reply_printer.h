#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "chat/chat_format.h"
#include "chat/reply.h"
#include "generation/batcher.h"

namespace trivet {

struct ReplySettings {
  SamplerSettings sampling;
  /// Below 0 there is no limit.
  int max_tokens = -1;
  std::vector<std::string> stop_strings;
  /// As Job::reasoning_budget, while `allows_reasoning` is set.
  int reasoning_budget = -1;
  bool allows_reasoning = true;
  /// Whether a later prompt may start from a reply's tokens.
  bool is_chat = false;
};

/// Generates replies, and writes them as they come: the answer to standard output, and reasoning to standard
/// error. Only a pipe or a file gets an answer's control characters as they are.
class ReplyPrinter {
 public:
  ReplyPrinter(Batcher& batcher, const Tokenizer& tokenizer, ReplySettings settings)
      : batcher_(batcher), tokenizer_(tokenizer), settings_(std::move(settings)) {}

  /// Generates and prints one reply. Timings follow on standard error, and a warning if the context filled
  /// up.
  Reply print_reply(PreparedChat prepared, const std::function<bool()>& is_cancelled = {});

  void allow_reasoning(bool allows) { settings_.allows_reasoning = allows; }
  int context() const { return batcher_.engine().context(); }
  const ImageFormat* image_format() const { return batcher_.engine().image_format(); }
  int max_tokens() const { return settings_.max_tokens; }

 private:
  Batcher& batcher_;
  const Tokenizer& tokenizer_;
  ReplySettings settings_;
};

}  // namespace trivet
