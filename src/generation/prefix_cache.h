#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "engine/cache/sequence.h"
#include "generation/cache_report.h"
#include "generation/prompt_cache/model_cache.h"

namespace trivet {

/// Sequences that were evaluated lately, kept so that a later prompt of the same scope may start from one.
///
/// With recurrent state or a window cache, a prompt starts from a snapshot. A finished sequence also keeps
/// its slot until another needs it, so that one prompt may go on from there without any snapshot.
///
/// If there is a prompt cache, each sequence is saved there before it is evicted: if possible ahead of time,
/// and a little at a time.
class PrefixCache {
  /// How far saving has been tried: only in memory that was to spare, or also in place of older entries.
  enum class Saved : uint8_t { No, InSpareMemory, Yes };

  struct Entry {
    std::string scope;
    Sequence sequence;
    Saved saved = Saved::No;
  };

 public:
  /// Valid until the cache changes.
  struct Match {
    /// How many of the prompt's tokens need not be evaluated.
    int reach = 0;
    /// With snapshots, its common tokens may be many more than `reach`.
    NearestPrompt nearest;
    std::list<Entry>::iterator entry;
  };

  /// How soon the least recently used sequence may be evicted.
  enum class Pressure : uint8_t { Low, High, Awaited };

  /// `host` may be null, and otherwise outlives this.
  PrefixCache(size_t max_sequences, const ModelCache* host) : max_sequences_(max_sequences), host_(host) {}

  /// Removes the cached sequences that the new one makes redundant.
  void add(const std::string& scope, Sequence sequence);
  /// Finds the sequence from which most of the prompt can be reused, up to `max_size` tokens, and marks it as
  /// recently used.
  Match find(const std::string& scope, std::span<const Token> prompt, int max_size);
  /// A sequence with the first `size` tokens of a match, where `size` is above 0 and within its reach.
  Sequence take(const Match& match, int size);

  // These three evict the least recently used first.
  /// Evicts one sequence. Returns false if there is none.
  bool evict();
  void keep_sequences(size_t max_count);
  /// Suspends all but `max_count` of the sequences that hold a slot, and forgets the tokens whose snapshots
  /// were evicted.
  void keep_slots(int max_count);
  /// Evicts all, and saves none. Returns false if there was none.
  bool clear();

  /// Whether `evict` would first have to copy its sequence to the prompt cache.
  bool is_next_unsaved() const {
    return host_ != nullptr && !entries_.empty() && entries_.back().saved != Saved::Yes;
  }
  bool has_sequence_to_save(Pressure pressure) { return next_to_save(pressure).first != nullptr; }
  /// Goes on saving for a few milliseconds, or for one entry. Returns false if the disk has to catch up
  /// first.
  bool save_some(Pressure pressure);
  /// Saves as much as the prompt cache holds, the most recently used first. It waits for the disk if need be.
  void save_all();
  size_t size() const { return entries_.size(); }

  /// How many pages its sequences hold.
  int pages();

 private:
  /// The entry, or null, and what is to be tried for it.
  std::pair<Entry*, Saved> next_to_save(Pressure pressure);
  ModelCache::Progress save(const Entry& entry, Saved goal, ModelCache::Deadline deadline) const;

  size_t max_sequences_;
  const ModelCache* host_;
  /// The most recently used first.
  std::list<Entry> entries_;
  /// The result of `pages`, until the cache changes.
  std::optional<int> pages_;
};

}  // namespace trivet
