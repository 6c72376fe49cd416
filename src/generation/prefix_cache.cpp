#include "generation/prefix_cache.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace trivet {
namespace {

constexpr size_t kMostCheckpointBytes = size_t{2} << 30;

int common_tokens(const Sequence& sequence, std::span<const Token> tokens) {
  return static_cast<int>(std::ranges::mismatch(sequence.tokens(), tokens).in2 - tokens.begin());
}

}  // namespace

void PrefixCache::add(Sequence sequence) {
  if (sequence.size() == 0) return;
  // With slots, a shorter one stays unless the new one has a checkpoint where it ends.
  sequences_.remove_if([&](const Sequence& kept) {
    return sequence.reach(common_tokens(kept, sequence.tokens())) == kept.size();
  });
  sequences_.push_front(std::move(sequence));
  pages_.reset();

  size_t count = 0;
  size_t bytes = 0;
  sequences_.remove_if([&](const Sequence& kept) {
    bytes += kept.checkpoint_bytes();
    return ++count > 1 && (count > most_sequences_ || bytes > kMostCheckpointBytes);
  });
}

PrefixCache::Match PrefixCache::find(std::span<const Token> prompt) {
  Match match;
  auto best = sequences_.end();
  for (auto kept = sequences_.begin(); kept != sequences_.end(); ++kept) {
    const int common = common_tokens(*kept, prompt);
    match.common = std::max(match.common, common);
    if (kept->reach(common) <= match.reach) continue;
    match.sequence = &*kept;
    match.reach = kept->reach(common);
    best = kept;
  }
  if (best != sequences_.end()) sequences_.splice(sequences_.begin(), sequences_, best);
  return match;
}

bool PrefixCache::evict() {
  if (sequences_.empty()) return false;
  sequences_.pop_back();
  pages_.reset();
  return true;
}

int PrefixCache::pages() {
  if (pages_) return *pages_;
  std::vector<bool> is_held;
  for (const Sequence& kept : sequences_) {
    for (const size_t page : kept.pages()) {
      is_held.resize(std::max(is_held.size(), page + 1));
      is_held[page] = true;
    }
  }
  return pages_.emplace(static_cast<int>(std::count(is_held.begin(), is_held.end(), true)));
}

}  // namespace trivet
