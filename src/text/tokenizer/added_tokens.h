#pragma once

#include <bitset>
#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include "text/marked_text.h"
#include "text/tokenizer/merging.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// Finds the control and user-defined tokens in a text, which are matched by spelling before the rest
/// is encoded.
class AddedTokens {
 public:
  explicit AddedTokens(const Vocabulary& vocabulary);

  /// The first at or after `start`, and of several there the longest. A control token counts only if
  /// none of its bytes is quoted.
  std::optional<Symbol> find(const MarkedText& text, size_t start) const;

 private:
  struct Node {
    Token token = kNoToken;
    bool is_control = false;
  };

  static size_t edge(size_t node, char byte) { return node * 256 + static_cast<uint8_t>(byte); }
  void add(std::string_view spelling, Node leaf);
  std::optional<Symbol> match(const MarkedText& text, size_t start) const;

  /// A trie, whose root is node 0.
  std::vector<Node> nodes_{1};
  std::unordered_map<size_t, size_t> edges_;
  std::bitset<256> first_bytes_;
};

}  // namespace trivet
