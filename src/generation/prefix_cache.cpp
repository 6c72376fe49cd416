#include "generation/prefix_cache.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

namespace trivet {
namespace {

int common_tokens(const Sequence& sequence, std::span<const Token> tokens) {
  return static_cast<int>(std::ranges::mismatch(sequence.tokens(), tokens).in2 - tokens.begin());
}

}  // namespace

void PrefixCache::add(const std::string& scope, Sequence sequence) {
  if (sequence.size() == 0) return;
  pages_.reset();
  // Where snapshots are needed, a prefix is redundant only if the new sequence has a snapshot at its end.
  entries_.remove_if([&](const Entry& kept) {
    return kept.scope == scope &&
           sequence.reach(common_tokens(kept.sequence, sequence.tokens())) == kept.sequence.size();
  });
  if (!sequence.holds_slot()) sequence.suspend();
  entries_.push_front({scope, std::move(sequence)});
  keep_sequences(max_sequences_);
}

PrefixCache::Match PrefixCache::find(const std::string& scope, std::span<const Token> prompt) {
  Match match;
  for (auto kept = entries_.begin(); kept != entries_.end(); ++kept) {
    if (kept->scope != scope) continue;
    const int common = common_tokens(kept->sequence, prompt);
    const int reach = kept->sequence.can_rewind_to(common) ? common : kept->sequence.reach(common);
    match.common = std::max(match.common, common);
    if (reach <= match.reach) continue;
    match.reach = reach;
    match.entry = kept;
  }
  if (match.reach > 0) entries_.splice(entries_.begin(), entries_, match.entry);
  return match;
}

Sequence PrefixCache::take(const Match& match, int size) {
  Sequence& kept = match.entry->sequence;
  if (!kept.can_rewind_to(size)) return kept.fork(size);
  // The caller gets the live sequence with its slot, and the cache keeps what the snapshots cover.
  pages_.reset();
  if (Sequence rest = kept.fork(kept.size()); rest.size() > 0) {
    rest.suspend();
    entries_.insert(match.entry, {match.entry->scope, std::move(rest)});
  }
  Sequence taken = std::move(kept);
  entries_.erase(match.entry);
  taken.truncate(size);
  return taken;
}

bool PrefixCache::evict() {
  if (entries_.empty()) return false;
  keep_sequences(entries_.size() - 1);
  return true;
}

void PrefixCache::keep_sequences(size_t max_count) {
  for (; entries_.size() > max_count; pages_.reset()) entries_.pop_back();
}

void PrefixCache::keep_slots(int max_count) {
  for (Entry& kept : entries_) {
    if (kept.sequence.holds_slot() && --max_count >= 0) continue;
    const int size = kept.sequence.size();
    kept.sequence.suspend();
    if (kept.sequence.size() < size) pages_.reset();
  }
  entries_.remove_if([](const Entry& kept) { return kept.sequence.size() == 0; });
}

int PrefixCache::pages() {
  if (pages_) return *pages_;
  std::vector<bool> is_held;
  for (const Entry& kept : entries_) {
    for (const size_t page : kept.sequence.pages()) {
      is_held.resize(std::max(is_held.size(), page + 1));
      is_held[page] = true;
    }
  }
  return pages_.emplace(static_cast<int>(std::count(is_held.begin(), is_held.end(), true)));
}

}  // namespace trivet
