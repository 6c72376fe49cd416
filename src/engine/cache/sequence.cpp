#include "engine/cache/sequence.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {

bool Sequence::SavePoint::can_resume_with(int tokens) const {
  return snapshot->place != Snapshot::Place::Evicted && snapshot->min_size <= tokens;
}

Sequence::Sequence(CachePools& pools, SnapshotStore& store)
    : pools_(&pools),
      store_(&store),
      pages_(pools.pages),
      window_(pools.window_pages),
      slot_(pools.needs_snapshots() ? -1 : 0) {}

Sequence::Sequence(Sequence&& other) noexcept
    : pools_(other.pools_),
      store_(other.store_),
      tokens_(std::move(other.tokens_)),
      pages_(std::move(other.pages_)),
      window_(std::move(other.window_)),
      slot_(std::exchange(other.slot_, -1)),
      save_points_(std::move(other.save_points_)),
      pinned_(std::move(other.pinned_)),
      is_live_(other.is_live_),
      is_suspended_(other.is_suspended_),
      rope_shift_(other.rope_shift_) {}

bool Sequence::can_rewind_to(int size) const {
  if (!is_live_) return false;
  return pools_->has_state ? size == this->size() : size >= pools_->earliest_position(window_.first());
}

int Sequence::reach(int size) const {
  size = std::min(size, this->size());
  if (!pools_->needs_snapshots()) return size;
  int reached = 0;
  for (const SavePoint& point : save_points_) {
    if (point.can_resume_with(size)) reached = std::min(point.size, size);
  }
  return reached;
}

void Sequence::truncate(int size) {
  size = std::clamp(size, 0, this->size());
  shrink(size, can_rewind_to(size));
}

void Sequence::shrink(int size, bool stays_live) {
  is_live_ = size > 0 && stays_live;
  tokens_.resize(is_live_ ? size : reach(size));
  pages_.truncate(ceil_div(this->size(), kPageTokens));
  if (is_live_) {
    window_.truncate(pages_.end());
  } else {
    window_.clear();
  }
  clip_save_points();
  pin_last_snapshot();
  if (tokens_.empty() && holds_slot()) pools_->slots.release(std::exchange(slot_, -1));
}

/// Drops the save points that lie beyond the tokens, but for one that can also serve for their number.
void Sequence::clip_save_points() {
  std::erase_if(save_points_,
                [&](const SavePoint& point) { return tokens_.empty() || !point.can_resume_with(size()); });
  const auto last = std::ranges::lower_bound(save_points_, size(), {}, &SavePoint::size);
  if (last == save_points_.end()) return;
  last->size = size();
  save_points_.erase(last + 1, save_points_.end());
}

void Sequence::pin_last_snapshot() {
  if (pinned_ != nullptr) --pinned_->pins;
  pinned_ = is_live_ || is_suspended_ || save_points_.empty() ? nullptr : save_points_.back().snapshot;
  if (pinned_ != nullptr) ++pinned_->pins;
}

void Sequence::keep_common_prefix(std::span<const Token> tokens) {
  truncate(static_cast<int>(std::ranges::mismatch(tokens_, tokens).in1 - tokens_.begin()));
}

void Sequence::suspend() {
  is_suspended_ = true;
  is_live_ = false;
  truncate(size());
  if (holds_slot()) pools_->slots.release(std::exchange(slot_, -1));
}

Sequence Sequence::fork(int size) const {
  Sequence fork(*pools_, *store_);
  fork.tokens_.assign(tokens_.begin(), tokens_.begin() + reach(size));
  fork.pages_ = pages_.share(0, ceil_div(fork.size(), kPageTokens));
  fork.save_points_ = save_points_;
  fork.clip_save_points();
  fork.pin_last_snapshot();
  return fork;
}

bool Sequence::save(SnapshotUse use) try {
  const auto is_for_draft = [](const SavePoint& point) { return point.snapshot->use == SnapshotUse::Draft; };
  if (!pools_->needs_snapshots() || tokens_.empty()) return true;
  clip_save_points();
  const bool is_saved = !save_points_.empty() && save_points_.back().size == size();
  if (!holds_slot() || (is_saved && (use == SnapshotUse::Draft || !is_for_draft(save_points_.back()))))
    return is_saved;

  make_live();
  std::erase_if(save_points_, is_for_draft);
  if (use != SnapshotUse::Draft && std::ssize(save_points_) == kMaxSnapshotsPerSequence)
    save_points_.erase(save_points_.begin());
  if (use == SnapshotUse::Turn) supersede_earlier_turns();
  std::shared_ptr<Snapshot> snapshot = store_->take(use, size(), slot_, window_);
  if (snapshot == nullptr) return false;
  save_points_.push_back({size(), std::move(snapshot)});
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

/// Comes before a snapshot of a turn is taken. A chat goes on from that one or from the one before it.
void Sequence::supersede_earlier_turns() const {
  for (size_t i = 0; i + kSnapshotsPerTurn <= save_points_.size(); ++i) {
    const auto& [size, snapshot] = save_points_[i];
    // A snapshot that was resumed far below its size came from another chat with the same prefix.
    const bool is_own = snapshot->size - size <= pools_->capacity.rewind_tokens();
    if (is_own && snapshot->use == SnapshotUse::Turn) snapshot->is_superseded = true;
  }
}

bool Sequence::prepare_to_rewind(int more_tokens) {
  return (!pools_->has_state && more_tokens <= pools_->capacity.rewind_tokens()) || save(SnapshotUse::Draft);
}

bool Sequence::must_copy_last_page(const PageList& pages) const {
  return size() % kPageTokens != 0 && pages.is_last_page_shared();
}

int Sequence::pages_needed_for(int more_tokens) const {
  if (more_tokens == 0) return 0;
  return ceil_div(size() + more_tokens, kPageTokens) - pages_.size() + (must_copy_last_page(pages_) ? 1 : 0);
}

void Sequence::make_live() {
  if (is_live_ || !pools_->needs_snapshots()) return;
  if (needs_slot()) slot_ = pools_->slots.allocate();
  if (pinned_ != nullptr) {
    window_ = store_->restore(*pinned_, size(), slot_);
  } else {
    pools_->zero(CacheKind::StateSlots, slot_);
  }
  is_live_ = true;
  pin_last_snapshot();
}

void Sequence::prepare_to_append(int more_tokens) {
  if (more_tokens > 0 || holds_slot()) make_live();
  if (more_tokens == 0) return;
  const size_t tokens = tokens_.size() + more_tokens;
  if (tokens > tokens_.capacity()) tokens_.reserve(2 * tokens);
  pages_.reserve(static_cast<int>(ceil_div(tokens_.capacity(), kPageTokens)));

  const auto copy_last_page = [&](CacheKind kind, PageList& pages) {
    if (!must_copy_last_page(pages)) return;
    const int32_t shared = pages.replace_last_page();
    pools_->copy(kind, shared, pages.pages().back());
  };
  copy_last_page(CacheKind::Pages, pages_);
  while (must_copy_last_page(window_) && pools_->window_pages.free() == 0)
    make_window_room(pools_->first_window_page(size() - pools_->capacity.rewind_tokens()));
  copy_last_page(CacheKind::WindowPages, window_);
}

void Sequence::append(std::span<const Token> tokens) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  while (pages_.size() < ceil_div(size(), kPageTokens)) pages_.grow();
}

void Sequence::slide_window(Range positions) {
  if (!pools_->has_window) return;
  const Capacity& capacity = pools_->capacity;
  const int end = positions.first + positions.count;
  const int first_needed =
      pools_->first_window_page(std::min(positions.first, end - capacity.rewind_tokens()));
  while (window_.end() < ceil_div(end, kPageTokens)) {
    // Pages that have left the window stay until the sequence's limit, to allow longer rewinds.
    if (window_.size() == capacity.window_pages_per_sequence()) window_.drop_first();
    while (pools_->window_pages.free() == 0) make_window_room(first_needed);
    window_.grow();
  }
}

/// One step towards a free window page. Giving up a page that has left the window costs less than moving a
/// snapshot to the host.
void Sequence::make_window_room(int first_needed_page) {
  if (window_.first() < first_needed_page) {
    window_.drop_first();
  } else {
    store_->release_window_pages();
  }
}

}  // namespace trivet
