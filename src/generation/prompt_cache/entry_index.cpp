#include "generation/prompt_cache/entry_index.h"

#include <algorithm>
#include <tuple>

#include "base/arithmetic.h"

namespace trivet {
namespace {

int common_length(std::span<const Token> a, std::span<const Token> b) {
  return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
}

}  // namespace

EntryRecord* EntryIndex::find(const EntryKey& key) {
  const auto found = records_.find(key);
  return found == records_.end() ? nullptr : &found->second;
}

std::vector<EntryRecord*> EntryIndex::children(const EntryKey& parent, CacheEntry::Kind kind) {
  std::vector<EntryRecord*> found;
  for (auto edge = edges_.lower_bound({parent, {}}); edge != edges_.end() && edge->first == parent; ++edge) {
    EntryRecord* const child = find(edge->second);
    if (child != nullptr && child->entry->kind == kind) found.push_back(child);
  }
  return found;
}

EntryIndex::Branch EntryIndex::follow(const PromptPath& path) {
  Branch branch;
  const auto add_snapshots = [&](const EntryKey& key, const auto& agreed_with) {
    for (EntryRecord* record : children(key, CacheEntry::Kind::Snapshot)) {
      const int agreed = agreed_with(*record->entry);
      if (agreed >= record->entry->snapshot.min_size) branch.snapshots.emplace_back(record, agreed);
    }
  };
  EntryKey parent = path.root;
  for (int start = 0;; start += path.block_tokens) {
    const std::span<const Token> rest = path.tokens.subspan(start);
    add_snapshots(parent, [&](const CacheEntry& entry) { return start + common_length(entry.tokens, rest); });

    EntryRecord* best = nullptr;
    NearestPrompt nearest;
    for (EntryRecord* pages : children(parent, CacheEntry::Kind::Pages)) {
      const std::vector<Token>& tokens = pages->entry->tokens;
      const int common = common_length(tokens, rest);
      const NearestPrompt candidate{start + common, common < std::min(std::ssize(tokens), std::ssize(rest)),
                                    true};
      if (best == nullptr || std::pair(candidate.common_tokens, pages->memory != nullptr) >
                                 std::pair(nearest.common_tokens, best->memory != nullptr))
        best = pages;
      if (candidate.is_nearer_than(nearest)) nearest = candidate;
    }
    if (best == nullptr) return branch;
    branch.nearest = nearest;
    if (nearest.common_tokens > start) branch.pages.push_back(best);
    parent = best->entry->key;
    if (nearest.common_tokens == start + path.block_tokens) continue;
    // A window's snapshot also serves for some tokens before it, which may lie in the block before its own.
    add_snapshots(parent, [&](const CacheEntry& /*entry*/) { return nearest.common_tokens; });
    return branch;
  }
}

std::vector<EntryRecord*> EntryIndex::in_eviction_order(
    const std::function<bool(const EntryRecord&)>& filter) {
  std::vector<EntryRecord*> chosen;
  for (auto& [key, record] : records_) {
    if (filter(record)) chosen.push_back(&record);
  }
  std::ranges::sort(chosen, {}, [](const EntryRecord* record) {
    const CacheEntry& entry = *record->entry;
    return std::tuple(!record->is_superseded, record->last_use, -entry.start,
                      entry.kind == CacheEntry::Kind::Pages);
  });
  return chosen;
}

EntryRecord& EntryIndex::add(CacheEntry entry, UseTime use, std::shared_ptr<const MappedMemory> memory) {
  const auto shared = std::make_shared<const CacheEntry>(std::move(entry));
  if (const EntryRecord* known = find(shared->key)) erase(*known);
  edges_.emplace(shared->parent, shared->key);
  return records_[shared->key] = {.entry = shared,
                                  .memory = std::move(memory),
                                  .last_use = use,
                                  .added = std::chrono::steady_clock::now()};
}

void EntryIndex::set_disk_bytes(EntryRecord& record, uint64_t bytes) {
  disk_bytes_ += bytes - std::exchange(record.disk_bytes, bytes);
}

void EntryIndex::drop_memory(EntryRecord& record) {
  record.memory.reset();
  if (record.disk_bytes == 0) erase(record);
}

void EntryIndex::drop_file(EntryRecord& record) {
  set_disk_bytes(record, 0);
  record.refuse();
  if (record.memory == nullptr) erase(record);
}

void EntryIndex::erase(const EntryRecord& record) {
  const std::pair edge(record.entry->parent, record.entry->key);
  disk_bytes_ -= record.disk_bytes;
  edges_.erase(edge);
  records_.erase(edge.second);
}

uint64_t charged_bytes(uint64_t bytes, uint64_t limit) {
  constexpr uint64_t kSystemPageBytes = 4096;
  constexpr uint64_t kMaxEntries = 32768;
  return round_up(std::max({bytes, limit / kMaxEntries, uint64_t{1}}), kSystemPageBytes);
}

}  // namespace trivet
