#include "generation/prompt_cache/restoration.h"

#include <algorithm>
#include <new>
#include <utility>

#include "ops/ops.h"

namespace trivet {
namespace {

constexpr size_t kEntriesReadAhead = 4;

}  // namespace

Restoration::Restoration(PromptCache& store, StoredPrefix prefix, int start)
    : store_(store), start_(start), size_(prefix.size), report_{.nearest = prefix.nearest} {
  for (StoredEntry& stored : prefix.entries) {
    if (stored.entry->end() > start) parts_.push_back({std::move(stored)});
  }
  read_ahead();
}

void Restoration::read_ahead() {
  for (size_t i = 0; i < std::min(parts_.size(), kEntriesReadAhead); ++i) {
    auto& [stored, read] = parts_[i];
    if (stored.memory != nullptr || read.valid()) continue;
    // If no thread can be started, the read takes place when its result is asked for.
    read = std::async(std::launch::async | std::launch::deferred,
                      [&store = store_, entry = stored.entry] { return store.read(*entry); });
  }
}

bool Restoration::is_ready(std::chrono::milliseconds patience) const {
  const auto& read = parts_.front().read;
  return !read.valid() || read.wait_for(patience) != std::future_status::timeout;
}

int Restoration::next_tokens(int size) const {
  return std::min(parts_.front().stored.entry->end(), size_) - size;
}

bool Restoration::restore_next(Sequence& sequence) try {
  auto& [stored, read] = parts_.front();
  const bool is_from_disk = read.valid();
  if (is_from_disk) stored.memory = read.get();
  if (stored.memory == nullptr) return false;
  const CacheEntry& entry = *stored.entry;
  if (entry.kind == CacheEntry::Kind::Pages) {
    const auto tokens =
        std::span(entry.tokens).subspan(sequence.size() - entry.start, next_tokens(sequence.size()));
    sequence.import_pages(tokens, stored.memory->bytes(), entry.start / kPageTokens);
  } else {
    sequence.import_snapshot(entry.snapshot, stored.memory->bytes());
    // Later prompts can then start from the device, and share these pages.
    sequence.save(entry.snapshot.use == SnapshotUse::Turn ? SnapshotUse::Turn : SnapshotUse::SharedPrefix);
  }
  report_.source =
      std::max(report_.source, is_from_disk ? CacheReport::Source::Disk : CacheReport::Source::Host);
  parts_.pop_front();
  read_ahead();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

bool Restoration::advance(Sequence& sequence) {
  const bool has_failed = !restore_next(sequence);
  report_.restore_seconds += stopwatch_.lap();
  if (!has_failed) return !parts_.empty();
  // Without the snapshot, a model that needs one returns to where the device had its last.
  sequence.truncate(sequence.size());
  if (sequence.size() <= start_) report_.source = CacheReport::Source::Device;
  report_.setback = CacheReport::Setback::FailedRestore;
  return false;
}

}  // namespace trivet
