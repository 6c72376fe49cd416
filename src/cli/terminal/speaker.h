#pragma once

#include <functional>
#include <span>
#include <string>

#include "generation/generator.h"
#include "text/tokenizer.h"

namespace trivet {

/// Writes the model's replies as they come, in whole characters: the answer to standard output, and any
/// reasoning that its chat format sets apart to standard error.
class Speaker {
 public:
  /// A raw completion goes on from its prompt. A chat reply starts afresh, with no space before it.
  enum class Mode : uint8_t { Completion, Reply };

  /// Below 0, `max_tokens` sets no limit.
  Speaker(Generator& generator, const Tokenizer& tokenizer, int max_tokens, Mode mode)
      : generator_(generator), tokenizer_(tokenizer), max_tokens_(max_tokens), mode_(mode) {}

  /// Gives the answer. Timings follow on standard error, and a warning if the context filled up.
  std::string speak(std::span<const Token> prompt, std::function<bool()> is_cancelled = {});

  int context() const { return generator_.context(); }
  int max_tokens() const { return max_tokens_; }

 private:
  Generator& generator_;
  const Tokenizer& tokenizer_;
  int max_tokens_;
  Mode mode_;
};

}  // namespace trivet
