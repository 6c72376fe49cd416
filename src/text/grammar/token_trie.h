#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "text/token.h"

namespace trivet {

/// The spellings of a vocabulary as a tree of bytes, laid out in depth-first order.
struct TokenTrie {
  struct Node {
    /// The number of bytes before this one.
    int32_t depth;
    /// The first node that is not under this one.
    int32_t skip;
    /// A token that is spelled by the path to here, or -1.
    Token token;
    uint8_t byte;
  };

  /// `spellings` is by token. Empty ones are left out. A second token of one spelling gets a duplicate of the
  /// last node.
  explicit TokenTrie(std::span<const std::string> spellings);

  std::vector<Node> nodes;
  /// The most bytes in a spelling.
  size_t height = 0;
};

}  // namespace trivet
