#include "engine/cache/sequence.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {
namespace {

int rewind_of(const Plan& plan) {
  const Capacity& capacity = plan.capacity;
  if (plan.sum(&MemoryUse::state) > 0) return 0;
  if (plan.sum(&MemoryUse::windows) == 0 || capacity.ring_pages() == capacity.pages_per_sequence())
    return INT_MAX;
  return (capacity.ring_pages() - 1) * kPageTokens - capacity.window;
}

}  // namespace

SequenceRoom::SequenceRoom(const Plan& plan)
    : has_slots(plan.sum(&MemoryUse::state) + plan.sum(&MemoryUse::windows) > 0),
      rewind(rewind_of(plan)),
      pages(plan.capacity.pages()),
      slots(plan.capacity.sequences) {}

Sequence::Sequence(SequenceRoom& room) : room_(&room), slot_(room.has_slots ? -1 : 0) {}

Sequence::Sequence(Sequence&& other) noexcept
    : room_(other.room_),
      tokens_(std::move(other.tokens_)),
      pages_(std::move(other.pages_)),
      slot_(std::exchange(other.slot_, -1)),
      furthest_(other.furthest_),
      snapshots_(std::move(other.snapshots_)),
      slot_is_stale_(other.slot_is_stale_) {}

void Sequence::truncate(int size) {
  size = std::clamp(size, 0, this->size());
  while (!snapshots_.empty() && snapshots_.back()->size > size) snapshots_.pop_back();
  if (size < this->size() && room_->has_slots && (size == 0 || !can_rewind_slot_to(size))) {
    return_to_last_snapshot();
  } else {
    drop_tokens_after(size);
  }
  if (this->size() == 0) release_slot();
}

bool Sequence::can_rewind_slot_to(int size) const {
  return holds_slot() && !slot_is_stale_ && furthest_ - size <= room_->rewind;
}

void Sequence::return_to_last_snapshot() {
  drop_tokens_after(snapshots_.empty() ? 0 : snapshots_.back()->size);
  furthest_ = snapshots_.empty() ? 0 : snapshots_.back()->furthest;
  slot_is_stale_ = true;
}

void Sequence::release_slot() {
  if (!holds_slot()) return;
  return_to_last_snapshot();
  room_->slots.give_back(std::exchange(slot_, -1));
}

void Sequence::drop_tokens_after(int size) {
  tokens_.resize(size);
  while (pages_.size() > ceil_div(tokens_.size(), kPageTokens)) {
    room_->pages.give_back(pages_.back());
    pages_.pop_back();
  }
}

void Sequence::keep_common_prefix(std::span<const Token> tokens) {
  truncate(static_cast<int>(std::ranges::mismatch(tokens_, tokens).in1 - tokens_.begin()));
}

int Sequence::reach(int size) const {
  size = std::min(size, this->size());
  if (!room_->has_slots) return size;
  int reached = 0;
  for (const auto& snapshot : snapshots_) reached = snapshot->size <= size ? snapshot->size : reached;
  return reached;
}

Sequence Sequence::fork(int size) const {
  Sequence twin(*room_);
  twin.tokens_.assign(tokens_.begin(), tokens_.begin() + reach(size));
  twin.pages_.assign(pages_.begin(), pages_.begin() + ceil_div(twin.size(), kPageTokens));
  for (const int32_t page : twin.pages_) room_->pages.share(page);
  for (const auto& snapshot : snapshots_) {
    if (snapshot->size > twin.size()) break;
    twin.snapshots_.push_back(snapshot);
    twin.furthest_ = snapshot->furthest;
  }
  return twin;
}

bool Sequence::must_copy_last_page() const {
  return size() % kPageTokens != 0 && room_->pages.is_shared(pages_.back());
}

int Sequence::pages_needed_for(int more_tokens) const {
  if (more_tokens == 0) return 0;
  return ceil_div(size() + more_tokens, kPageTokens) - static_cast<int>(pages_.size()) +
         (must_copy_last_page() ? 1 : 0);
}

void Sequence::reserve(size_t more_tokens) {
  const size_t tokens = tokens_.size() + more_tokens;
  if (tokens > tokens_.capacity()) tokens_.reserve(2 * tokens);
  pages_.reserve(ceil_div(tokens_.capacity(), kPageTokens));
}

void Sequence::append(std::span<const Token> tokens) {
  if (tokens.empty()) return;
  if (needs_slot()) slot_ = room_->slots.take();
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  furthest_ = std::max(furthest_, size());
  while (pages_.size() < ceil_div(tokens_.size(), kPageTokens)) pages_.push_back(room_->pages.take());
}

}  // namespace trivet
