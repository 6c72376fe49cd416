#include "generation/prompt_cache/disk_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/os/private_files.h"
#include "generation/prompt_cache/entry_file.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// Most snapshots are superseded by their chat's next turn, and waiting for that spares the disk.
constexpr std::chrono::seconds kSnapshotWriteDelay{30};
/// How often the folder is checked for what other servers have done.
constexpr std::chrono::seconds kListingInterval{1};
/// A partial file that has not grown for so long has lost its writer.
constexpr std::chrono::minutes kAbandonedAfter{1};

/// Releases a lock for as long as it lives.
class Unlocked {
 public:
  explicit Unlocked(DiskCache::Lock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  DiskCache::Lock& lock_;
};

struct ListedFile {
  uint64_t bytes = 0;
  UseTime time;
};

/// The regular files that are named as entries. It also deletes abandoned partial files.
std::map<EntryKey, ListedFile> list_entry_files(const fs::path& folder) {
  std::map<EntryKey, ListedFile> files;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    std::error_code is_gone;
    if (file.is_symlink(is_gone) || !file.is_regular_file(is_gone)) continue;
    const ListedFile listed{file.file_size(is_gone), file.last_write_time(is_gone)};
    if (is_gone) continue;
    if (const std::optional<EntryKey> key = key_of_entry_file(file)) {
      files[*key] = listed;
    } else if (listed.time < UseTime::clock::now() - kAbandonedAfter && is_partial_entry_file(file)) {
      fs::remove(file, is_gone);
    }
  }
  return files;
}

/// The limit, or less if that would leave other programs too little of the disk.
uint64_t limit_within(const fs::space_info& disk, uint64_t limit, uint64_t used) {
  const uint64_t kept_free = std::min<uint64_t>(disk.capacity / 20, uint64_t{2} << 30);
  const uint64_t room = used + disk.available;
  return std::min(limit, room - std::min(room, kept_free));
}

}  // namespace

DiskCache::DiskCache(const fs::path& parent_folder, uint64_t limit, EntryIndex& index, std::mutex& mutex)
    : folder_(fs::absolute(parent_folder) / "trivet-prompts"), limit_(limit), index_(index), mutex_(mutex) {
  Lock lock(mutex_);
  read_folder(lock);
  is_woken_ = true;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

fs::path DiskCache::path_of(const EntryKey& key) const { return folder_ / entry_file_name(key); }

void DiskCache::wake() {
  is_woken_ = true;
  changed_.notify_all();
}

void DiskCache::hurry() {
  is_hurried_ = true;
  wake();
}

void DiskCache::wait_for_progress(Lock& lock) { changed_.wait_for(lock, std::chrono::milliseconds(10)); }

bool DiskCache::read(const CacheEntry& entry, std::span<std::byte> payload) {
  const fs::path path = path_of(entry.key);
  const EntryRead result = read_entry_payload(path, entry, payload);
  if (result == EntryRead::Whole) return true;
  if (result == EntryRead::Damaged) {
    log_warning(fmt::format("{} is damaged, so its tokens are read again", path.string()));
    std::error_code ignored;
    if (read_entry_header(path, entry.key)) fs::remove(path, ignored);
  }
  const std::scoped_lock lock(mutex_);
  if (EntryRecord* record = index_.find(entry.key)) index_.drop_file(*record);
  return false;
}

void DiskCache::run(const std::stop_token& stop) {
  Lock lock(mutex_);
  for (bool is_last = false; !is_last;) {
    changed_.wait_for(lock, stop, kListingInterval, [&] { return is_woken_; });
    is_last = stop.stop_requested();
    try {
      work(lock, is_last);
    } catch (const std::exception& error) {
      if (!std::exchange(has_warned_, true))
        log_warning(fmt::format("prompts are not being saved to disk: {}", error.what()));
      // Their memory must not wait for a disk that fails.
      for (auto& [key, record] : index_.records()) record.refuse();
      changed_.notify_all();
    }
  }
}

void DiskCache::work(Lock& lock, bool is_last) {
  bool has_changes = std::exchange(is_woken_, false) || is_last;
  const auto read_folder_if_changed = [&] {
    if (std::chrono::steady_clock::now() < next_listing_) return;
    next_listing_ = std::chrono::steady_clock::now() + kListingInterval;
    {
      const Unlocked unlocked(lock);
      std::error_code is_gone;
      if (fs::last_write_time(folder_, is_gone) == folder_time_) return;
    }
    read_folder(lock);
    has_changes = true;
  };
  for (;; has_changes = true) {
    read_folder_if_changed();
    const EntryRecord* const record = next_to_write(/*is_urgent=*/is_last || is_hurried_);
    if (record == nullptr) break;
    write(lock, *record);
    changed_.notify_all();
  }
  is_hurried_ = false;
  if (!has_changes) return;
  // What took their place has been written by now.
  remove(lock, index_.in_eviction_order([](const EntryRecord& record) {
    return record.disk_bytes > 0 && record.is_superseded && record.entry->kind == CacheEntry::Kind::Pages;
  }));
  update_file_times(lock);
  if (is_last) read_folder(lock);
  make_room(lock, 0, UseTime::max());
}

void DiskCache::read_folder(Lock& lock) {
  std::map<EntryKey, ListedFile> files;
  {
    const Unlocked unlocked(lock);
    make_private_folder(folder_);
    folder_time_ = fs::last_write_time(folder_);
    files = list_entry_files(folder_);
  }
  const auto is_gone = [&](const EntryRecord& record) {
    return record.disk_bytes > 0 && !files.contains(record.entry->key);
  };
  for (EntryRecord* record : index_.in_eviction_order(is_gone)) index_.drop_file(*record);

  const UseTime now = UseTime::clock::now();
  for (const auto& [key, file] : files) {
    EntryRecord* record = index_.find(key);
    const bool is_known = record != nullptr && (record->entry->kind != CacheEntry::Kind::Unusable ||
                                                record->file_time == file.time);
    if (!is_known) {
      std::optional<CacheEntry> entry;
      {
        const Unlocked unlocked(lock);
        entry = read_entry_header(path_of(key), key);
      }
      record = index_.find(key);
      if (!entry || (record != nullptr && record->memory != nullptr)) continue;
      record = &index_.add(*std::move(entry), UseTime::min());
      index_.set_disk_bytes(*record, charged_bytes(file.bytes, limit_));
    }
    if (record->disk_bytes == 0 || record->file_time == file.time) continue;
    record->file_time = file.time;
    record->last_use = std::max(record->last_use, std::min(file.time, now));
  }
}

EntryRecord* DiskCache::next_to_write(bool is_urgent) {
  const auto ripe = std::chrono::steady_clock::now() - kSnapshotWriteDelay;
  // The latest sequence first, and from its start, so that whatever has been written is of use.
  const auto priority = [](const EntryRecord& record) {
    return std::tuple(record.last_use, -record.entry->start, record.entry->kind == CacheEntry::Kind::Pages);
  };
  EntryRecord* next = nullptr;
  for (auto& [key, record] : index_.records()) {
    const bool is_due = is_urgent || record.entry->kind == CacheEntry::Kind::Pages || record.added < ripe;
    if (record.is_unwritten() && is_due && (next == nullptr || priority(record) > priority(*next)))
      next = &record;
  }
  return next;
}

void DiskCache::write(Lock& lock, const EntryRecord& record) {
  // The record may be evicted whenever the lock is released.
  const EntryRecord written = record;
  const CacheEntry& entry = *written.entry;
  const uint64_t bytes = charged_bytes(entry_file_bytes(entry), limit_);
  const bool has_room = make_room(lock, bytes, written.last_use);
  if (has_room) {
    const Unlocked unlocked(lock);
    write_entry_file(folder_, entry, written.memory->bytes(), written.last_use);
    has_warned_ = false;
  }
  EntryRecord* known = index_.find(entry.key);
  if (known != nullptr && known->entry != written.entry) return;
  if (!has_room) {
    if (known != nullptr) known->refuse();
    return;
  }
  if (known == nullptr) known = &index_.add(entry, written.last_use);
  index_.set_disk_bytes(*known, bytes);
  known->file_time = written.last_use;
}

bool DiskCache::make_room(Lock& lock, uint64_t bytes, UseTime use) {
  fs::space_info disk{};
  {
    const Unlocked unlocked(lock);
    disk = fs::space(folder_);
  }
  uint64_t used = index_.disk_bytes();
  const uint64_t limit = limit_within(disk, limit_, used);
  if (used + bytes <= limit) return true;
  const std::vector<EntryRecord*> older = index_.in_eviction_order([&](const EntryRecord& record) {
    return record.disk_bytes > 0 && (record.is_superseded || record.last_use < use);
  });
  size_t count = 0;
  for (; count < older.size() && used + bytes > limit; ++count) used -= older[count]->disk_bytes;
  if (used + bytes > limit) {
    if (limit < limit_ && !std::exchange(has_warned_, true))
      log_warning(
          fmt::format("the disk of {} is nearly full, so not all prompts are saved", folder_.string()));
    return false;
  }
  remove(lock, std::span(older).first(count));
  return true;
}

void DiskCache::remove(Lock& lock, std::span<EntryRecord* const> records) {
  std::vector<EntryKey> keys;
  keys.reserve(records.size());
  for (EntryRecord* record : records) {
    keys.push_back(record->entry->key);
    index_.drop_file(*record);
  }
  const Unlocked unlocked(lock);
  for (const EntryKey& key : keys) {
    if (read_entry_header(path_of(key), key)) fs::remove(path_of(key));
  }
}

void DiskCache::update_file_times(Lock& lock) {
  std::vector<std::pair<fs::path, UseTime>> times;
  for (auto& [key, record] : index_.records()) {
    if (record.disk_bytes > 0 && record.file_time < record.last_use)
      times.emplace_back(path_of(key), record.file_time = record.last_use);
  }
  const Unlocked unlocked(lock);
  for (const auto& [path, time] : times) {
    std::error_code is_gone;
    fs::last_write_time(path, time, is_gone);
  }
}

}  // namespace trivet
