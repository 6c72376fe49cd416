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
  /// It lasts until the cache changes.
  struct Match {
    /// How many of the prompt's tokens need not be evaluated.
    int reach = 0;
    /// The most tokens that any kept sequence shares with the prompt. With slots, that may be more.
    int common = 0;
    std::list<Entry>::iterator entry;
  };

  explicit PrefixCache(size_t max_sequences) : max_sequences_(max_sequences) {}

  /// Takes the place of those that it starts with.
  void add(const std::string& scope, Sequence sequence);
  /// Counts as a use.
  Match find(const std::string& scope, std::span<const Token> prompt);
  /// A sequence with the first `size` tokens of a match, where `size` is above 0 and within its reach.
  Sequence take(const Match& match, int size);

  // Each of these gives up what was used longest ago.
  /// False if there is no sequence to forget.
  bool evict();
  /// False if no sequence has a snapshot.
  bool evict_snapshot();
  void keep_sequences(size_t max_count);
  void keep_slots(int max_count);

  /// How many pages its sequences hold.
  int pages();

 private:
  size_t max_sequences_;
  /// The latest first.
  std::list<Entry> entries_;
  std::optional<int> pages_;
};

}  // namespace trivet
