#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "base/os/mapped_memory.h"
#include "generation/cache_report.h"
#include "generation/prompt_cache/entry.h"

namespace trivet {

/// When an entry was used. Its file has this as its time, so the order of eviction outlasts a restart.
using UseTime = std::filesystem::file_time_type;

/// Tokens, and how the entries for them are found.
struct PromptPath {
  EntryKey root{};
  std::span<const Token> tokens;
  int block_tokens = 0;
};

/// An entry, and where it is kept: in memory, on disk, or both.
struct EntryRecord {
  std::shared_ptr<const CacheEntry> entry;
  std::shared_ptr<const MappedMemory> memory;
  /// An entry is used whenever one that follows it is, so eviction takes a sequence from its end.
  UseTime last_use;
  /// A later turn of its chat, or a longer start of the same block, has taken its place.
  bool is_superseded = false;

  /// What its file counts for, or 0 if it has none. Only its index changes this.
  uint64_t disk_bytes = 0;
  UseTime file_time;
  /// The disk did not take it or keep it. It is offered again when it is used a while later.
  std::optional<std::chrono::steady_clock::time_point> refused;
  std::chrono::steady_clock::time_point added;

  void refuse() { refused = std::chrono::steady_clock::now(); }
  bool is_unwritten() const { return disk_bytes == 0 && !refused && !is_superseded; }
};

/// The entries of the prompt cache, by key and as trees. It takes no lock.
class EntryIndex {
 public:
  using Records = std::map<EntryKey, EntryRecord>;

  /// The entries that share tokens with a path.
  struct Branch {
    /// One for each block, of which the last may agree only in part.
    std::vector<EntryRecord*> pages;
    /// Each with the number of tokens up to which it agrees.
    std::vector<std::pair<EntryRecord*, int>> snapshots;
    NearestPrompt nearest;
  };

  Records& records() { return records_; }
  EntryRecord* find(const EntryKey& key);
  std::vector<EntryRecord*> children(const EntryKey& parent, CacheEntry::Kind kind);
  Branch follow(const PromptPath& path);
  /// Those that pass the filter, the least valuable first.
  std::vector<EntryRecord*> in_eviction_order(const std::function<bool(const EntryRecord&)>& filter);
  /// The sum over all records. Any thread may call it at any time.
  uint64_t disk_bytes() const { return disk_bytes_; }

  /// Replaces any record with the entry's key.
  EntryRecord& add(CacheEntry entry, UseTime use, std::shared_ptr<const MappedMemory> memory = nullptr);
  void set_disk_bytes(EntryRecord& record, uint64_t bytes);
  /// These two remove a record that is then kept nowhere.
  void drop_memory(EntryRecord& record);
  void drop_file(EntryRecord& record);

 private:
  void erase(const EntryRecord& record);

  Records records_;
  /// The keys of each parent and child.
  std::set<std::pair<EntryKey, EntryKey>> edges_;
  std::atomic<uint64_t> disk_bytes_ = 0;
};

/// What so many bytes count for against a limit: whole pages of memory or of the disk, and enough to bound
/// the number of entries.
uint64_t charged_bytes(uint64_t bytes, uint64_t limit);

}  // namespace trivet
