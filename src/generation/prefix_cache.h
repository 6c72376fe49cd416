#pragma once

#include <list>
#include <optional>
#include <span>
#include <string>

#include "engine/cache/sequence.h"

namespace trivet {

/// Sequences that were evaluated lately, kept so that a later prompt of the same scope may start from one.
///
/// With recurrent state or a window cache, a prompt starts from a snapshot. A finished sequence also keeps
/// its slot until another needs it, so that one prompt may go on from there without any snapshot.
class PrefixCache {
  struct Entry {
    std::string scope;
    Sequence sequence;
  };

 public:
  /// Valid until the cache changes.
  struct Match {
    /// How many of the prompt's tokens need not be evaluated.
    int reach = 0;
    /// The most tokens that any kept sequence shares with the prompt. With snapshots, it may exceed `reach`.
    int common = 0;
    std::list<Entry>::iterator entry;
  };

  explicit PrefixCache(size_t max_sequences) : max_sequences_(max_sequences) {}

  /// Removes the cached sequences that the new one makes redundant.
  void add(const std::string& scope, Sequence sequence);
  /// Finds the sequence from which most of the prompt can be reused, and marks it as recently used.
  Match find(const std::string& scope, std::span<const Token> prompt);
  /// A sequence with the first `size` tokens of a match, where `size` is above 0 and within its reach.
  Sequence take(const Match& match, int size);

  // These three evict the least recently used first.
  /// Evicts one sequence. Returns false if there is none.
  bool evict();
  void keep_sequences(size_t max_count);
  /// Suspends all but `max_count` of the sequences that hold a slot, and forgets the tokens whose snapshots
  /// were
  /// evicted.
  void keep_slots(int max_count);

  /// How many pages its sequences hold.
  int pages();

 private:
  size_t max_sequences_;
  /// The most recently used first.
  std::list<Entry> entries_;
  /// The result of `pages`, until the cache changes.
  std::optional<int> pages_;
};

}  // namespace trivet
