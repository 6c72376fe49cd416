#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// Whether the byte at this place of a text is quoted, as MarkedText defines it.
using IsQuoted = std::function<bool(size_t)>;

/// Finds the control and user-defined tokens in a text, which are matched by spelling before the rest
/// is encoded.
class AddedTokens {
 public:
  struct Match {
    Token token;
    /// These two include any white space that the token takes with it.
    size_t start;
    size_t end;
  };

  AddedTokens(const Metadata& metadata, const Vocabulary& vocabulary);

  /// The first at or after `start`, and of several there the longest. A control token counts only if
  /// none of its bytes is quoted.
  std::optional<Match> find(std::string_view text, const IsQuoted& is_quoted, size_t start) const;

 private:
  struct Node {
    Token token = kNoToken;
    bool is_control = false;
    bool strips_before = false;
    bool strips_after = false;
  };

  static size_t edge(size_t node, char byte) { return node * 256 + static_cast<uint8_t>(byte); }
  void add(std::string_view spelling, Node leaf);
  /// The longest token that is spelled from `start`. The text before `earliest` is not its to take.
  std::optional<Match> match(std::string_view text, const IsQuoted& is_quoted, size_t start,
                             size_t earliest) const;

  /// A trie, whose root is node 0.
  std::vector<Node> nodes_{1};
  std::unordered_map<size_t, size_t> edges_;
  std::bitset<256> first_bytes_;
};

}  // namespace trivet
