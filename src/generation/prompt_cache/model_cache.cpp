#include "generation/prompt_cache/model_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {
namespace {

/// Longer blocks make for fewer files and longer copies, but each turn of a chat copies its last block again.
constexpr int kMinBlockTokens = 256;

}  // namespace

ModelCache::ModelCache(PromptCache& store, const Engine& engine, int reuse_alignment)
    : store_(store),
      engine_(engine),
      reuse_alignment_(reuse_alignment),
      block_tokens_(round_up(kMinBlockTokens, std::lcm(kPageTokens, reuse_alignment))),
      identity_(
          fmt::format("build {}, blocks of {}\n{}", store.build(), block_tokens_, engine.cache_identity())) {
  store.follow_plan(engine.plan());
}

PromptPath ModelCache::path_of(const std::string& scope, std::span<const Token> tokens) const {
  return {root_key(identity_, scope), tokens, block_tokens_};
}

uint64_t ModelCache::bytes_of_pages(int tokens) const {
  return ceil_div(tokens, kPageTokens) * engine_.plan().page_bytes();
}

uint64_t ModelCache::bytes_of_snapshot(const SnapshotShape& shape) const {
  return engine_.plan().state_slot_bytes() + shape.window.count * engine_.plan().window_page_bytes();
}

bool ModelCache::is_large(const Sequence& sequence) const {
  return bytes_of_pages(sequence.size()) + engine_.plan().snapshots.bytes_each > store_.memory_limit() / 2;
}

StoredPrefix ModelCache::find(const std::string& scope, std::span<const Token> prompt, int max_size) const {
  StoredPrefix prefix =
      store_.find(path_of(scope, prompt), {max_size, reuse_alignment_, engine_.needs_snapshots()});
  return is_sound(prefix) ? std::move(prefix) : StoredPrefix{};
}

bool ModelCache::is_sound(const StoredPrefix& prefix) const {
  const Capacity& capacity = engine_.plan().capacity;
  for (int start = 0; const auto& [entry, memory] : prefix.entries) {
    if (entry->kind == CacheEntry::Kind::Pages) {
      if (entry->start != std::exchange(start, entry->end()) ||
          entry->bytes != bytes_of_pages(entry->end() - entry->start))
        return false;
      continue;
    }
    const auto [first, count] = entry->snapshot.window;
    const int64_t needed = capacity.window > 0 ? int64_t{ceil_div(prefix.size, kPageTokens)} - first : 0;
    if (!engine_.needs_snapshots() || first < 0 || needed < 0 || needed > count ||
        needed > capacity.window_pages_per_sequence() || (capacity.window == 0 && count != 0) ||
        entry->bytes != bytes_of_snapshot(entry->snapshot))
      return false;
  }
  return true;
}

std::vector<CacheEntry> ModelCache::entries_of(const PromptPath& path, const Sequence& sequence) const {
  std::vector<SnapshotShape> snapshots = sequence.lasting_snapshots();
  std::erase_if(snapshots, [&](const SnapshotShape& shape) {
    const uint64_t bytes = bytes_of_snapshot(shape);
    return bytes > store_.memory_limit() || bytes + bytes_of_pages(shape.size) > store_.capacity();
  });
  const int last_snapshot = snapshots.empty() ? 0 : snapshots.back().size;
  const int size = engine_.needs_snapshots() ? last_snapshot : sequence.size();
  if (size < kPageTokens) return {};

  std::vector<CacheEntry> entries;
  const auto add = [&](CacheEntry::Kind kind, int end) -> CacheEntry& {
    const int block = (end - 1) / block_tokens_;
    const EntryKey parent = block == 0 ? path.root : entries[block - 1].key;
    const int start = block * block_tokens_;
    const std::span<const Token> tokens = path.tokens.subspan(start, end - start);
    return entries.emplace_back(CacheEntry{.kind = kind,
                                           .key = entry_key(kind, parent, tokens),
                                           .parent = parent,
                                           .start = start,
                                           .tokens = {tokens.begin(), tokens.end()}});
  };
  for (int start = 0; start < size; start += block_tokens_) {
    const int end = std::min(start + block_tokens_, size);
    add(CacheEntry::Kind::Pages, end).bytes = bytes_of_pages(end - start);
  }
  for (const SnapshotShape& shape : snapshots) {
    CacheEntry& entry = add(CacheEntry::Kind::Snapshot, shape.size);
    entry.bytes = bytes_of_snapshot(shape);
    entry.snapshot = shape;
  }
  return entries;
}

ModelCache::Progress ModelCache::save(const std::string& scope, const Sequence& sequence,
                                      const Terms& terms) const try {
  const PromptPath path = path_of(scope, sequence.tokens());
  bool is_first = true;
  for (CacheEntry& entry : store_.missing(path, entries_of(path, sequence), terms.use)) {
    if (!std::exchange(is_first, false) && std::chrono::steady_clock::now() > terms.deadline)
      return Progress::OutOfTime;
    auto [memory, comes_later] = store_.reserve(entry.bytes, terms.eviction);
    if (memory == nullptr) return comes_later ? Progress::AwaitsDisk : Progress::NoRoom;
    if (entry.kind == CacheEntry::Kind::Snapshot) {
      sequence.export_snapshot(entry.snapshot, memory->bytes());
    } else {
      sequence.export_pages({entry.start / kPageTokens, ceil_div(entry.end() - entry.start, kPageTokens)},
                            memory->bytes());
    }
    store_.add(std::move(entry), std::move(memory), terms.use);
  }
  return Progress::Saved;
} catch (const std::bad_alloc&) {
  return Progress::NoRoom;
}

}  // namespace trivet
