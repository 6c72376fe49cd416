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
  /// Every allowed token, in ascending order. Called only when too few of the top candidates are allowed.
  virtual std::vector<Token> allowed() = 0;
  /// Advances past an allowed token.
  virtual void accept(Token token) = 0;
};

}  // namespace trivet
