#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "generation/prompt_cache/disk_cache.h"
#include "generation/prompt_cache/options.h"

namespace trivet {

/// An entry that was found. Its memory is null if it has to be read from disk, and is not evicted while this
/// is held.
struct StoredEntry {
  std::shared_ptr<const CacheEntry> entry;
  std::shared_ptr<const MappedMemory> memory;
};

/// The longest start of a prompt that the cache can restore.
struct StoredPrefix {
  int size = 0;
  /// The pages from position 0, and then a snapshot if the model needs one.
  std::vector<StoredEntry> entries;
  NearestPrompt nearest;
};

/// What the evaluated prompts of a server's models left in the devices' caches, kept in host memory and, if
/// asked, on disk. It outlives the models, each of which reaches it through a ModelCache. Any thread may use
/// it.
class PromptCache {
 public:
  struct Stats {
    uint64_t memory_bytes = 0;
    uint64_t memory_limit = 0;
    uint64_t disk_bytes = 0;
    uint64_t disk_limit = 0;
  };

  /// Which sizes of a prefix are of use.
  struct Wanted {
    int max_size = 0;
    int multiple = 1;
    bool needs_snapshot = false;
  };

  /// What may leave memory for a new entry, besides entries that are superseded or are on disk.
  struct Eviction {
    UseTime used_before = UseTime::min();
    bool spares_unwritten = true;
  };

  /// Memory for a new entry, or else whether some will come free as the disk catches up.
  struct Room {
    std::shared_ptr<MappedMemory> memory;
    bool comes_later = false;
  };

  /// Throws if the folder cannot be used. The destructor finishes writing to it.
  explicit PromptCache(const PromptCacheOptions& options);

  bool is_on() const { return stated_limit_ != uint64_t{0}; }
  bool has_disk() const { return disk_.has_value(); }
  /// It waits for no lock.
  Stats stats() const;
  /// Evicts entries until so many bytes of memory are free, or none is left. Returns how many were freed.
  uint64_t release_memory(uint64_t bytes);
  /// From now on, a model that unloads saves its prompts only if they will reach the disk.
  void expect_exit() { is_exiting_ = true; }

  // The rest is for ModelCache.

  /// Sets the default limit, from the plan of a model that has just loaded.
  void follow_plan(const Plan& plan);
  /// Names the program's build, as it was when the server started.
  const std::string& build() const { return build_; }
  bool is_worth_filling() const { return has_disk() || !is_exiting_; }
  uint64_t memory_limit() const { return limit_; }
  /// The most bytes of one sequence that can be kept.
  uint64_t capacity() const;
  /// A time that is later than any that it gave before.
  UseTime now();

  /// Marks what it finds as used.
  StoredPrefix find(const PromptPath& path, const Wanted& wanted);
  /// Returns those of a sequence's entries that are not cached, and marks the others as used. Snapshots of
  /// the same chat's earlier turns are superseded.
  std::vector<CacheEntry> missing(const PromptPath& path, std::vector<CacheEntry> entries, UseTime use);
  Room reserve(uint64_t bytes, const Eviction& eviction);
  void add(CacheEntry entry, std::shared_ptr<const MappedMemory> memory, UseTime use);
  /// Returns when the disk has taken another entry, or after a moment.
  void wait_for_disk();
  /// Null if the entry's file is gone or damaged.
  std::shared_ptr<const MappedMemory> read(const CacheEntry& entry);

 private:
  std::shared_ptr<MappedMemory> allocate(uint64_t bytes);
  // The caller of these holds the mutex.
  void mark_used(EntryRecord& record, UseTime use);
  /// A record that holds all that `entry` would.
  EntryRecord* covering(const CacheEntry& entry);
  /// If `all_or_none` and there is not enough to evict, it evicts nothing. Returns the bytes that it freed.
  uint64_t evict(uint64_t bytes, const Eviction& eviction, bool all_or_none);

  std::optional<uint64_t> stated_limit_;
  std::string build_;
  std::atomic<uint64_t> limit_;
  /// Includes memory that is being filled, or restored from.
  std::atomic<uint64_t> memory_bytes_ = 0;
  std::atomic<bool> is_exiting_ = false;

  std::mutex mutex_;
  UseTime latest_ = UseTime::min();
  EntryIndex index_;
  /// Last, since its thread uses the rest.
  std::optional<DiskCache> disk_;
};

}  // namespace trivet
