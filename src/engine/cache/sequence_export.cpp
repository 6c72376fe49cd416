// The functions of Sequence that copy it to the host's memory, and make it from such copies.
#include <algorithm>

#include "base/arithmetic.h"
#include "engine/cache/sequence.h"
#include "ops/ops.h"

namespace trivet {

std::vector<SnapshotShape> Sequence::lasting_snapshots() const {
  std::vector<SnapshotShape> shapes;
  for (const auto& [size, snapshot] : save_points_) {
    if (snapshot->place == Snapshot::Place::Evicted || snapshot->use == SnapshotUse::Draft ||
        snapshot->is_superseded)
      continue;
    shapes.push_back({size, snapshot->min_size, snapshot->use, snapshot->window_entries()});
  }
  return shapes;
}

void Sequence::export_pages(Range entries, std::span<std::byte> bytes) const {
  pools_->download(CacheKind::Pages, pages().subspan(entries.first, entries.count), bytes);
}

void Sequence::export_snapshot(const SnapshotShape& shape, std::span<std::byte> bytes) const {
  store_->copy_out(*std::ranges::find(save_points_, shape.size, &SavePoint::size)->snapshot, bytes);
}

void Sequence::import_pages(std::span<const Token> tokens, std::span<const std::byte> bytes,
                            int first_entry) try {
  const int first = size() / kPageTokens;
  if (must_copy_last_page(pages_)) pages_.replace_last_page();
  pools_->pages.sort_free();
  const int end = ceil_div(size() + static_cast<int>(tokens.size()), kPageTokens);
  while (pages_.size() < end) pages_.grow();
  pools_->upload(CacheKind::Pages, pages().subspan(first), bytes, first - first_entry);
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
} catch (...) {
  truncate(0);  // The last page may have been replaced, and not yet filled.
  throw;
}

void Sequence::import_snapshot(const SnapshotShape& shape, std::span<const std::byte> bytes) {
  if (needs_slot()) slot_ = pools_->slots.allocate();
  // An earlier snapshot must be free to give up its window pages for this one's.
  is_live_ = true;
  pin_last_snapshot();
  is_live_ = false;
  window_ = store_->copy_in(bytes, shape.window, size(), slot_);
  is_live_ = true;
}

}  // namespace trivet
