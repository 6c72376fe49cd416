// The merge loop that byte-level BPE and SentencePiece share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/token.h"

namespace trivet {

/// A token, and the number of bytes that it covers.
struct Symbol {
  Token token;
  uint32_t size;

  bool operator==(const Symbol&) const = default;
};

struct Merge {
  /// The merge with the lowest rank is applied first.
  double rank;
  Token token;
};

/// A vocabulary's initial symbols, and which adjacent pairs it merges.
class MergeRules {
 public:
  virtual ~MergeRules() = default;

  /// The unmerged symbol that starts a text: a byte or a character.
  virtual Symbol first_symbol(std::string_view text) const = 0;
  /// `joined` is the text of both tokens.
  virtual std::optional<Merge> find_merge(Token left, Token right, std::string_view joined) const = 0;
};

/// Merges adjacent symbols, the lowest rank first and the leftmost on ties, until no pair can be merged.
///
/// A word can be megabytes long, so it is merged a window at a time. The result is still exact: a sequence of
/// symbols is correct if each adjacent pair, merged on its own, stays unchanged. So a window starts a few
/// symbols back, and is accepted if it reproduces its first symbol.
class Merger {
 public:
  explicit Merger(const MergeRules& rules, size_t window_bytes = 512)
      : rules_(rules), window_bytes_(window_bytes) {}

  /// The word's symbols, valid until the next call. If they are more than `limit`, the last may be missing.
  std::span<const Symbol> merge(std::string_view word, size_t limit = SIZE_MAX);

 private:
  /// A symbol of the window, in a linked list. One that was joined to its left has no next.
  struct Node {
    Symbol symbol;
    size_t start;
    size_t previous;
    size_t next;
  };

  /// Two neighbours that can be joined.
  struct Pair {
    Merge merge;
    size_t left;
    /// Their size together. If that has changed by now, the pair is stale.
    uint32_t size;

    bool operator<(const Pair& other) const {
      return merge.rank != other.merge.rank ? merge.rank > other.merge.rank : left > other.left;
    }
  };

  /// Extends `symbols_`, which cover `covered` bytes of the word, by a window. Returns the bytes now covered.
  size_t extend(std::string_view word, size_t covered);
  /// Fills `nodes_` with the merged symbols that start in the first `size` bytes. Returns where they end.
  size_t merge_window(std::string_view text, size_t size);
  void offer_pair(std::string_view text, size_t left);

  const MergeRules& rules_;
  size_t window_bytes_;
  std::vector<Symbol> symbols_;
  std::vector<Node> nodes_;
  /// A heap, with the best pair on top.
  std::vector<Pair> pairs_;
};

}  // namespace trivet
