#pragma once

#include <span>
#include <vector>

#include "text/token.h"

namespace trivet {

/// Guesses how a text goes on. A wrong guess costs time, and changes nothing else.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Up to `most` tokens, and fewer where it is unsure. `text` is not empty, and `most` is at least 1.
  virtual std::vector<Token> propose(std::span<const Token> text, int max_count) = 0;
  /// Drops what it remembers of earlier texts.
  virtual void forget() {}
};

}  // namespace trivet
