#include "engine/cache/snapshot_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {
namespace {

using Place = Snapshot::Place;

/// The host memory that snapshots leave free, for the requests themselves.
constexpr uint64_t kHostReserve = uint64_t{128} << 20;

/// Snapshots leave the device, and the host, in ascending order of this.
std::tuple<bool, bool, bool, uint64_t> value_of(const Snapshot& snapshot) {
  return {snapshot.pins > 0, snapshot.use != SnapshotUse::Draft, !snapshot.is_superseded, snapshot.last_use};
}

void evict(Snapshot& snapshot) {
  snapshot.slot.clear();
  snapshot.window.clear();
  snapshot.host_copy = std::vector<std::byte>();
  snapshot.place = Place::Evicted;
}

bool is_on_host(const Snapshot& snapshot) { return snapshot.place == Place::Host; }
bool has_slot(const Snapshot& snapshot) { return snapshot.slot.size() > 0; }
bool has_prompt_slot(const Snapshot& snapshot) {
  return has_slot(snapshot) && snapshot.use != SnapshotUse::Draft;
}

}  // namespace

SnapshotStore::SnapshotStore(CachePools& pools, const SnapshotPlan& plan, Device& host)
    : pools_(pools), plan_(plan), host_(host) {}

bool SnapshotStore::can_save_prompts() const {
  return pools_.has_state ? plan_.for_prompts_on_device + plan_.on_host > 0 : pools_.has_window;
}

int SnapshotStore::count(const Filter& filter) const {
  return static_cast<int>(std::ranges::count_if(snapshots_, [&](const std::weak_ptr<Snapshot>& known) {
    const std::shared_ptr<Snapshot> snapshot = known.lock();
    return snapshot != nullptr && filter(*snapshot);
  }));
}

Snapshot* SnapshotStore::least_valuable(const Filter& filter) const {
  Snapshot* found = nullptr;
  for (const std::weak_ptr<Snapshot>& known : snapshots_) {
    const std::shared_ptr<Snapshot> snapshot = known.lock();
    if (snapshot != nullptr && filter(*snapshot) &&
        (found == nullptr || value_of(*snapshot) < value_of(*found)))
      found = snapshot.get();
  }
  return found;
}

int SnapshotStore::state_item(const Snapshot& snapshot) const {
  return has_slot(snapshot) ? pools_.capacity.sequences + snapshot.slot.pages().front() : 0;
}

std::shared_ptr<Snapshot> SnapshotStore::take(SnapshotUse use, int size, int slot, const PageList& window) {
  const int first_page = pools_.first_window_page(size - pools_.capacity.rewind_tokens());
  auto snapshot = std::make_shared<Snapshot>(Snapshot{.size = size,
                                                      .use = use,
                                                      .last_use = ++clock_,
                                                      .pins = 1,
                                                      .slot = PageList(pools_.snapshot_slots),
                                                      .window = window.share(first_page, window.end())});
  snapshot->min_size = pools_.has_state ? size : pools_.earliest_position(snapshot->window.first());
  if (pools_.has_state && make_slot_free(use)) {
    snapshot->slot.grow();
    pools_.copy(CacheKind::StateSlots, slot, state_item(*snapshot));
  } else if (pools_.has_state) {
    if (!make_host_room(*snapshot)) return nullptr;
    move_to_host(*snapshot, slot);
  }
  snapshot->pins = 0;  // The pin only made it outrank the others while it looked for room.
  std::erase_if(snapshots_, [](const std::weak_ptr<Snapshot>& known) { return known.expired(); });
  snapshots_.push_back(snapshot);
  return snapshot;
}

PageList SnapshotStore::restore(Snapshot& snapshot, int size, int slot) {
  snapshot.last_use = ++clock_;
  snapshot.is_superseded = false;
  if (is_on_host(snapshot)) return copy_in(snapshot.host_copy, snapshot.host_window, size, slot);
  if (has_slot(snapshot)) pools_.copy(CacheKind::StateSlots, state_item(snapshot), slot);
  return snapshot.window.share(0, ceil_div(size, kPageTokens));
}

void SnapshotStore::copy_out(const Snapshot& snapshot, std::span<std::byte> bytes) {
  if (is_on_host(snapshot)) {
    std::ranges::copy(snapshot.host_copy, bytes.begin());
  } else {
    download(state_item(snapshot), snapshot.window, bytes);
  }
}

PageList SnapshotStore::copy_in(std::span<const std::byte> bytes, Range window_entries, int size, int slot) {
  const int count = std::min(window_entries.count, ceil_div(size, kPageTokens) - window_entries.first);
  PageList window(pools_.window_pages, window_entries.first);
  while (pools_.window_pages.free() < count) release_window_pages();
  while (window.size() < count) window.grow();
  const size_t state_bytes = pools_.item_bytes(CacheKind::StateSlots);
  pools_.upload(CacheKind::StateSlots, {&slot, 1}, bytes.first(state_bytes));
  pools_.upload(CacheKind::WindowPages, window.pages(), bytes.subspan(state_bytes));
  return window;
}

void SnapshotStore::release_window_pages() {
  Snapshot* leaving = least_valuable(
      [](const Snapshot& snapshot) { return snapshot.pins == 0 && snapshot.window.has_unshared_page(); });
  if (leaving == nullptr)
    leaving = least_valuable([](const Snapshot& snapshot) { return snapshot.window.size() > 0; });
  if (leaving == nullptr || !spill(*leaving)) {
    throw ContextFull(fmt::format("the engine holds the windows of {} sequences at once; raise -np",
                                  pools_.capacity.sequences));
  }
}

bool SnapshotStore::make_slot_free(SnapshotUse use) {
  // Snapshots of prompts leave a slot to drafts, so that verifying a draft moves nothing to the host.
  if (use != SnapshotUse::Draft && count(has_prompt_slot) >= plan_.for_prompts_on_device) {
    Snapshot* const leaving = least_valuable(has_prompt_slot);
    return leaving != nullptr && spill(*leaving);
  }
  if (pools_.snapshot_slots.free() > 0) return true;
  Snapshot* const leaving = least_valuable(has_slot);
  return leaving != nullptr && spill(*leaving);
}

bool SnapshotStore::make_host_room(const Snapshot& newcomer) {
  // Other programs may have grown since the plan was made.
  while (count(is_on_host) >= plan_.on_host ||
         host_.free_memory().value_or(UINT64_MAX) < plan_.bytes_each + kHostReserve) {
    Snapshot* const leaving = least_valuable(is_on_host);
    if (leaving == nullptr || leaving->pins > 0 || value_of(newcomer) < value_of(*leaving)) return false;
    evict(*leaving);
  }
  return true;
}

bool SnapshotStore::spill(Snapshot& snapshot) {
  const bool is_pinned = snapshot.pins > 0;
  try {
    if ((is_pinned || snapshot.use != SnapshotUse::Draft) && make_host_room(snapshot)) {
      move_to_host(snapshot, state_item(snapshot));
      return true;
    }
  } catch (const std::bad_alloc&) {
    if (is_pinned) throw;
  }
  if (!is_pinned) evict(snapshot);
  return !is_pinned;
}

void SnapshotStore::download(int32_t state_slot, const PageList& window, std::span<std::byte> bytes) {
  const size_t state_bytes = pools_.item_bytes(CacheKind::StateSlots);
  pools_.download(CacheKind::StateSlots, {&state_slot, 1}, bytes.first(state_bytes));
  pools_.download(CacheKind::WindowPages, window.pages(), bytes.subspan(state_bytes));
}

void SnapshotStore::move_to_host(Snapshot& snapshot, int32_t state_slot) {
  std::vector<std::byte> copy(pools_.item_bytes(CacheKind::StateSlots) +
                              snapshot.window.size() * pools_.item_bytes(CacheKind::WindowPages));
  download(state_slot, snapshot.window, copy);
  snapshot.host_copy = std::move(copy);
  snapshot.host_window = snapshot.window_entries();
  snapshot.slot.clear();
  snapshot.window.clear();
  snapshot.place = Place::Host;
}

}  // namespace trivet
