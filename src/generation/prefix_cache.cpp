#include "generation/prefix_cache.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>
#include <vector>

namespace trivet {
namespace {

constexpr std::chrono::milliseconds kSavingTime{5};
/// Under pressure, up to so many of the least recently used sequences are saved ahead of their eviction.
constexpr size_t kSavedAhead = 4;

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

PrefixCache::Match PrefixCache::find(const std::string& scope, std::span<const Token> prompt, int max_size) {
  Match match;
  for (auto kept = entries_.begin(); kept != entries_.end(); ++kept) {
    if (kept->scope != scope) continue;
    const int common = common_tokens(kept->sequence, prompt);
    const NearestPrompt near{common, common < kept->sequence.size() && common < std::ssize(prompt), true};
    if (near.is_nearer_than(match.nearest)) match.nearest = near;
    const int usable = std::min(common, max_size);
    const int reach = kept->sequence.can_rewind_to(usable) ? usable : kept->sequence.reach(usable);
    if (reach <= match.reach) continue;
    match.reach = reach;
    match.entry = kept;
  }
  if (match.reach > 0) entries_.splice(entries_.begin(), entries_, match.entry);
  return match;
}

Sequence PrefixCache::take(const Match& match, int size) {
  // By the time that it is the oldest again, the prompt cache may have let its copy go.
  match.entry->saved = std::min(match.entry->saved, Saved::InSpareMemory);
  Sequence& kept = match.entry->sequence;
  if (!kept.can_rewind_to(size)) return kept.fork(size);
  // The caller gets the live sequence with its slot, and the cache keeps what the snapshots cover.
  pages_.reset();
  if (Sequence rest = kept.fork(kept.size()); rest.size() > 0) {
    rest.suspend();
    entries_.insert(match.entry, {match.entry->scope, std::move(rest), match.entry->saved});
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
  for (; entries_.size() > max_count; pages_.reset()) {
    if (host_ != nullptr) save(entries_.back(), Saved::Yes, ModelCache::Deadline::max());
    entries_.pop_back();
  }
}

bool PrefixCache::clear() {
  const bool had_any = !entries_.empty();
  entries_.clear();
  pages_.reset();
  return had_any;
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

std::pair<PrefixCache::Entry*, PrefixCache::Saved> PrefixCache::next_to_save(Pressure pressure) {
  if (host_ == nullptr || entries_.empty()) return {};
  const size_t at_risk =
      pressure == Pressure::Low ? 0 : std::clamp<size_t>(entries_.size() / 2, 1, kSavedAhead);
  auto old = entries_.rbegin();
  for (size_t i = 0; i < at_risk; ++i, ++old) {
    const bool is_awaited = pressure == Pressure::Awaited && i == 0;
    const Saved goal = is_awaited || !host_->is_large(old->sequence) ? Saved::Yes : Saved::InSpareMemory;
    if (old->saved < goal) return {&*old, goal};
  }
  const auto newest = std::ranges::find(entries_, Saved::No, &Entry::saved);
  if (!host_->saves_early() || newest == entries_.end()) return {};
  return {&*newest, Saved::InSpareMemory};
}

ModelCache::Progress PrefixCache::save(const Entry& entry, Saved goal, ModelCache::Deadline deadline) const {
  const UseTime use = host_->store().now();
  // A copy of what the device still has is worth less than the only copy of something older.
  const PromptCache::Eviction eviction =
      goal == Saved::Yes ? PromptCache::Eviction{.used_before = use, .spares_unwritten = false}
                         : PromptCache::Eviction{};
  return host_->save(entry.scope, entry.sequence, {use, eviction, deadline});
}

bool PrefixCache::save_some(Pressure pressure) {
  const auto [entry, goal] = next_to_save(pressure);
  if (entry == nullptr) return true;
  const ModelCache::Progress progress = save(*entry, goal, std::chrono::steady_clock::now() + kSavingTime);
  if (progress == ModelCache::Progress::Saved || progress == ModelCache::Progress::NoRoom)
    entry->saved = goal;
  return progress != ModelCache::Progress::AwaitsDisk;
}

void PrefixCache::save_all() {
  if (host_ == nullptr || !host_->store().is_worth_filling()) return;
  // With one time for all of them, none displaces a more recent one.
  const UseTime use = host_->store().now();
  for (const Entry& entry : entries_) {
    while (host_->save(entry.scope, entry.sequence, {use, {.used_before = use}}) ==
           ModelCache::Progress::AwaitsDisk)
      host_->store().wait_for_disk();
  }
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
