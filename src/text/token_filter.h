#pragma once

#include <vector>

#include "text/token.h"

namespace trivet {

/// Says which tokens may come next in a reply, as a grammar does. Any call may throw an Error, which fails
/// that reply alone: it broke its schema, or the schema is too costly.
class TokenFilter {
 public:
  virtual ~TokenFilter() = default;

  /// `token` may lie beyond the vocabulary, as some models have more logits than tokens.
  virtual bool allows(Token token) = 0;
  /// All that it allows, in order. Asked only when too few of the likeliest tokens are among them.
  virtual std::vector<Token> allowed() = 0;
  /// Moves on by an allowed token.
  virtual void accept(Token token) = 0;
};

}  // namespace trivet
