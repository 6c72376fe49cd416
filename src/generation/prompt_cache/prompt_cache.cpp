#include "generation/prompt_cache/prompt_cache.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <utility>

#include "base/os/build_stamp.h"
#include "base/os/host_memory.h"
#include "engine/option_limits.h"

namespace trivet {
namespace {

/// Whatever its limit, the cache leaves 1 / n of the host's memory free.
constexpr uint64_t kFreeHostShare = 16;
constexpr std::chrono::minutes kDiskRetryDelay{1};

uint64_t excess(uint64_t amount, uint64_t limit) { return amount - std::min(amount, limit); }

/// Takes what the memory counts for off an account, when it is released.
struct Refund {
  std::atomic<uint64_t>* account;
  uint64_t bytes;

  void operator()(const MappedMemory* memory) const {
    delete memory;
    *account -= bytes;
  }
};

uint64_t charge_of(const EntryRecord& record) { return std::get_deleter<Refund>(record.memory)->bytes; }

bool is_prefix_of(std::span<const Token> start, std::span<const Token> all) {
  return start.size() <= all.size() && std::ranges::equal(start, all.first(start.size()));
}

}  // namespace

PromptCache::PromptCache(const PromptCacheOptions& options)
    : stated_limit_(options.memory_bytes), limit_(std::min(stated_limit_.value_or(0), host_memory().total)) {
  if (!is_on() || options.folder.empty()) return;
  build_ = build_stamp(reinterpret_cast<const void*>(&excess));
  disk_.emplace(options.folder, options.disk_bytes, index_, mutex_);
}

PromptCache::Stats PromptCache::stats() const {
  return {memory_bytes_, limit_, index_.disk_bytes(), disk_ ? disk_->limit() : 0};
}

uint64_t PromptCache::release_memory(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  return evict(bytes, {.used_before = UseTime::max(), .spares_unwritten = false}, /*all_or_none=*/false);
}

void PromptCache::follow_plan(const Plan& plan) {
  if (stated_limit_) return;
  // The plan did not count the memory that the cache already holds as spare.
  limit_ = std::min(plan.prompt_cache_bytes + memory_bytes_ / kPromptCacheShare, kMaxDefaultPromptCacheBytes);
  release_memory(excess(memory_bytes_, limit_));
}

uint64_t PromptCache::capacity() const { return std::max(memory_limit(), disk_ ? disk_->limit() : 0); }

UseTime PromptCache::now() {
  const std::scoped_lock lock(mutex_);
  return latest_ = std::max<UseTime>(latest_ + UseTime::duration(1), UseTime::clock::now());
}

void PromptCache::mark_used(EntryRecord& record, UseTime use) {
  record.last_use = std::max(record.last_use, use);
  record.is_superseded = false;
  if (record.refused && *record.refused + kDiskRetryDelay < std::chrono::steady_clock::now())
    record.refused.reset();
  if (disk_) disk_->wake();
}

StoredPrefix PromptCache::find(const PromptPath& path, const Wanted& wanted) {
  const UseTime use = now();
  const std::scoped_lock lock(mutex_);
  EntryIndex::Branch branch = index_.follow(path);
  const auto usable = [&](int agreed) {
    return std::min({agreed, branch.nearest.common_tokens, wanted.max_size}) / wanted.multiple *
           wanted.multiple;
  };
  StoredPrefix prefix{.size = wanted.needs_snapshot ? 0 : usable(INT_MAX), .nearest = branch.nearest};
  EntryRecord* snapshot = nullptr;
  for (const auto& [record, agreed] : branch.snapshots) {
    const int size = usable(agreed);
    if (size <= prefix.size || size < record->entry->snapshot.min_size) continue;
    prefix.size = size;
    snapshot = record;
  }

  std::erase_if(branch.pages, [&](const EntryRecord* record) { return record->entry->start >= prefix.size; });
  if (snapshot != nullptr) branch.pages.push_back(snapshot);
  for (EntryRecord* record : branch.pages) {
    mark_used(*record, use);
    prefix.entries.push_back({record->entry, record->memory});
  }
  return prefix;
}

EntryRecord* PromptCache::covering(const CacheEntry& entry) {
  EntryRecord* const same = index_.find(entry.key);
  const bool is_there = same != nullptr && same->entry->kind == entry.kind;
  if (entry.kind != CacheEntry::Kind::Pages || (is_there && !same->is_superseded))
    return is_there ? same : nullptr;
  for (EntryRecord* sibling : index_.children(entry.parent, entry.kind)) {
    if (!sibling->is_superseded && is_prefix_of(entry.tokens, sibling->entry->tokens)) return sibling;
  }
  return is_there ? same : nullptr;
}

std::vector<CacheEntry> PromptCache::missing(const PromptPath& path, std::vector<CacheEntry> entries,
                                             UseTime use) {
  const auto is_turn = [](const CacheEntry& entry) {
    return entry.kind == CacheEntry::Kind::Snapshot && entry.snapshot.use == SnapshotUse::Turn;
  };
  const std::scoped_lock lock(mutex_);
  if (const auto first_turn = std::ranges::find_if(entries, is_turn); first_turn != entries.end()) {
    for (const auto& [record, agreed] : index_.follow(path).snapshots) {
      if (is_turn(*record->entry) && agreed == record->entry->end() && agreed < first_turn->end())
        record->is_superseded = true;
    }
  }
  std::erase_if(entries, [&](const CacheEntry& entry) {
    EntryRecord* const record = covering(entry);
    if (record != nullptr) mark_used(*record, use);
    return record != nullptr;
  });
  return entries;
}

uint64_t PromptCache::evict(uint64_t bytes, const Eviction& eviction, bool all_or_none) {
  if (bytes == 0) return 0;
  const std::vector<EntryRecord*> evictable = index_.in_eviction_order([&](const EntryRecord& record) {
    if (record.memory.use_count() != 1) return false;
    if (record.is_superseded || record.disk_bytes > 0) return true;
    return record.last_use < eviction.used_before &&
           !(disk_ && eviction.spares_unwritten && record.is_unwritten());
  });
  uint64_t freed = 0;
  size_t count = 0;
  for (; count < evictable.size() && freed < bytes; ++count) freed += charge_of(*evictable[count]);
  if (all_or_none && freed < bytes) return 0;
  for (EntryRecord* record : std::span(evictable).first(count)) index_.drop_memory(*record);
  return freed;
}

std::shared_ptr<MappedMemory> PromptCache::allocate(uint64_t bytes) {
  auto memory = std::make_unique<MappedMemory>(bytes);
  const uint64_t charge = charged_bytes(bytes, limit_);
  memory_bytes_ += charge;
  return {memory.release(), Refund{&memory_bytes_, charge}};
}

PromptCache::Room PromptCache::reserve(uint64_t bytes, const Eviction& eviction) {
  const uint64_t charge = charged_bytes(bytes, limit_);
  // Other programs may have grown since the limit was set.
  const HostMemory host = host_memory();
  const std::scoped_lock lock(mutex_);
  const uint64_t lacking = std::max(excess(memory_bytes_ + charge, limit_),
                                    excess(charge + host.total / kFreeHostShare, host.available));
  if (evict(lacking, eviction, /*all_or_none=*/true) >= lacking) return {allocate(bytes)};
  const bool comes_later = disk_ && std::ranges::any_of(index_.records(), [](const auto& known) {
                             return known.second.is_unwritten();
                           });
  if (comes_later) disk_->hurry();
  return {nullptr, comes_later};
}

void PromptCache::add(CacheEntry entry, std::shared_ptr<const MappedMemory> memory, UseTime use) {
  const std::scoped_lock lock(mutex_);
  if (entry.kind == CacheEntry::Kind::Pages) {
    for (EntryRecord* sibling : index_.children(entry.parent, entry.kind)) {
      if (!is_prefix_of(sibling->entry->tokens, entry.tokens)) continue;
      use = std::max(use, sibling->last_use);
      sibling->is_superseded = true;
      index_.drop_memory(*sibling);
    }
  }
  mark_used(index_.add(std::move(entry), use, std::move(memory)), use);
}

void PromptCache::wait_for_disk() {
  DiskCache::Lock lock(mutex_);
  if (disk_) disk_->wait_for_progress(lock);
}

std::shared_ptr<const MappedMemory> PromptCache::read(const CacheEntry& entry) {
  {
    const std::scoped_lock lock(mutex_);
    evict(excess(memory_bytes_ + entry.bytes, limit_), {}, /*all_or_none=*/false);
  }
  const std::shared_ptr<MappedMemory> memory = allocate(entry.bytes);
  return disk_.value().read(entry, memory->bytes()) ? memory : nullptr;
}

}  // namespace trivet
