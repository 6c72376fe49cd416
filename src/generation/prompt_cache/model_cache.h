#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "generation/prompt_cache/prompt_cache.h"

namespace trivet {

/// One engine's way into the prompt cache: it finds the entries that suit the engine, and makes them from its
/// sequences. Only the engine's thread uses it.
class ModelCache {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  enum class Progress : uint8_t {
    Saved,
    NoRoom,
    OutOfTime,
    AwaitsDisk,  ///< the memory is full of entries that are still to be written
  };

  struct Terms {
    UseTime use;
    PromptCache::Eviction eviction;
    /// No entry but the first is begun after this.
    Deadline deadline = Deadline::max();
  };

  /// Keeps references to both. Only multiples of `reuse_alignment` tokens will be restored.
  ModelCache(PromptCache& store, const Engine& engine, int reuse_alignment);

  PromptCache& store() const { return store_; }
  /// Whether sequences should be saved as soon as there is time, and not only before they are evicted: since
  /// a restart may come, or their snapshots may be evicted alone.
  bool saves_early() const { return store_.has_disk() || engine_.needs_snapshots(); }
  /// Whether saving the sequence would displace most of the cache.
  bool is_large(const Sequence& sequence) const;

  StoredPrefix find(const std::string& scope, std::span<const Token> prompt, int max_size) const;
  /// Copies those parts of the sequence that the cache does not have yet.
  Progress save(const std::string& scope, const Sequence& sequence, const Terms& terms) const;

 private:
  PromptPath path_of(const std::string& scope, std::span<const Token> tokens) const;
  uint64_t bytes_of_pages(int tokens) const;
  uint64_t bytes_of_snapshot(const SnapshotShape& shape) const;
  /// The entries for as much of the sequence as is of use and could be kept: the pages, and then the
  /// snapshots.
  std::vector<CacheEntry> entries_of(const PromptPath& path, const Sequence& sequence) const;
  /// False only for a file that was made to pass its checksums.
  bool is_sound(const StoredPrefix& prefix) const;

  PromptCache& store_;
  const Engine& engine_;
  int reuse_alignment_;
  /// A multiple of the page and of `reuse_alignment_`, so that a deterministic chunk never mixes two prompts'
  /// bits.
  int block_tokens_;
  std::string identity_;
};

}  // namespace trivet
