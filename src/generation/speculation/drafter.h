#pragma once

#include <span>
#include <vector>

#include "text/token.h"

namespace trivet {

/// Proposes draft tokens to continue a text. A wrong one costs time, and changes nothing else.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Up to `max_count` tokens, and fewer where it is unsure. `text` is not empty, and `max_count` is at
  /// least 1.
  virtual std::vector<Token> propose(std::span<const Token> text, int max_count) = 0;
  /// Drops what it remembers of earlier texts.
  virtual void forget() {}
};

}  // namespace trivet
