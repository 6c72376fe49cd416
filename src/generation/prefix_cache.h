#pragma once

#include <list>
#include <optional>
#include <span>

#include "engine/sequence.h"

namespace trivet {

/// Sequences that were evaluated lately, kept so that a later prompt may start from one of them.
class PrefixCache {
 public:
  struct Match {
    const Sequence* sequence = nullptr;
    /// How many tokens a fork of it can have.
    int reach = 0;
    /// The most tokens that any kept sequence shares with the prompt. With slots, that may be more.
    int common = 0;
  };

  explicit PrefixCache(size_t most_sequences) : most_sequences_(most_sequences) {}

  /// Takes the place of those that it starts with.
  void add(Sequence sequence);
  /// Counts as a use. The match lasts until the next change.
  Match find(std::span<const Token> prompt);
  /// Forgets the sequence that was used longest ago. False if there is none.
  bool evict();
  /// How many pages its sequences hold.
  int pages();

 private:
  size_t most_sequences_;
  /// The latest first.
  std::list<Sequence> sequences_;
  std::optional<int> pages_;
};

}  // namespace trivet
