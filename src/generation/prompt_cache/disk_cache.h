#pragma once

#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <span>
#include <thread>

#include "generation/prompt_cache/entry_index.h"

namespace trivet {

/// Keeps the entries of an index in a folder, from a thread of its own. Files never change once they have
/// their names, and one that is gone is only a miss. So several servers may share the folder without a lock.
class DiskCache {
 public:
  using Lock = std::unique_lock<std::mutex>;

  /// Adds the folder's entries to the index, which `mutex` guards. Throws if the folder cannot be used.
  DiskCache(const std::filesystem::path& parent_folder, uint64_t limit, EntryIndex& index, std::mutex& mutex);
  DiskCache(const DiskCache&) = delete;
  DiskCache& operator=(const DiskCache&) = delete;
  /// Writes what is still unwritten.
  ~DiskCache() = default;

  uint64_t limit() const { return limit_; }

  // The caller of these three holds the mutex.
  /// Says that records were added or used.
  void wake();
  /// Asks for every unwritten entry to be written now, as its memory is needed.
  void hurry();
  /// Returns when a file has been written, or after a moment.
  void wait_for_progress(Lock& lock);

  /// Fills `payload`, or forgets the file and returns false. The caller does not hold the mutex.
  bool read(const CacheEntry& entry, std::span<std::byte> payload);

 private:
  void run(const std::stop_token& stop);
  // These hold the lock, but release it while they wait for the disk.
  void work(Lock& lock, bool is_last);
  /// Brings the index up to date with the files that others have added or removed.
  void read_folder(Lock& lock);
  void write(Lock& lock, const EntryRecord& record);
  /// Deletes files that were last used before `use` until `bytes` more fit. If they would not, it deletes
  /// none.
  bool make_room(Lock& lock, uint64_t bytes, UseTime use);
  void remove(Lock& lock, std::span<EntryRecord* const> records);
  void update_file_times(Lock& lock);

  EntryRecord* next_to_write(bool is_urgent);
  std::filesystem::path path_of(const EntryKey& key) const;

  std::filesystem::path folder_;
  uint64_t limit_;
  EntryIndex& index_;
  std::mutex& mutex_;
  std::condition_variable_any changed_;
  bool is_woken_ = false;
  bool is_hurried_ = false;
  /// Only the thread uses these three.
  std::filesystem::file_time_type folder_time_;
  std::chrono::steady_clock::time_point next_listing_;
  bool has_warned_ = false;

  std::jthread thread_;
};

}  // namespace trivet
