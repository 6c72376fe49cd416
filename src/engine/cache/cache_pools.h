#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/error.h"
#include "engine/cache/cache_memory.h"
#include "engine/cache/page_allocator.h"
#include "engine/plan/plan.h"

namespace trivet {

/// The cache has no room for the tokens that it was given.
class ContextFull : public Error {
 public:
  using Error::Error;
};

/// The pools that an engine's sequences and snapshots share: which items are free, and the devices that hold
/// them.
struct CachePools {
  CachePools(const Plan& plan, std::vector<CacheMemory*> device_memories, int threads);

  /// Whether old positions are overwritten or forgotten, so that going back to them takes a snapshot.
  bool needs_snapshots() const { return has_state || has_window; }
  /// The first window page that a token at `position` reads.
  int first_window_page(int position) const;
  /// The lowest position whose window lies within the pages from `first_page` on.
  int earliest_position(int first_page) const;

  /// These two queue the work on every device.
  void copy(CacheKind kind, int from, int to) const;
  void zero(CacheKind kind, int item) const;

  /// The bytes of one item over all devices.
  size_t item_bytes(CacheKind kind) const;
  /// Copies items to the host: those of the first device, then those of the second, and so on.
  void download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes);
  /// Fills `items` from the result of a `download`, of whose items it skips the first `skipped`.
  void upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
              int skipped = 0);

  Capacity capacity;
  bool has_state;
  bool has_window;
  PageAllocator pages;
  PageAllocator window_pages;
  /// A sequence of a model that needs snapshots holds a slot while it may run. The slot has its recurrent
  /// state, and entitles it to Capacity::window_pages_per_sequence.
  PageAllocator slots;
  /// Number n is item `capacity.sequences + n` of CacheKind::StateSlots.
  PageAllocator snapshot_slots;
  std::vector<CacheMemory*> devices;
  /// They copy between the staging buffers and the host's other memory.
  ThreadPool copy_threads;
};

}  // namespace trivet
