#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/cache/cache_pools.h"

namespace trivet {

/// Why a snapshot is taken, which decides how soon it is evicted.
enum class SnapshotUse : uint8_t {
  Draft,         ///< to undo draft tokens; the sequence's next snapshot replaces it
  Turn,          ///< for a chat's next turn; superseded once its sequence has taken those of a later turn
  SharedPrefix,  ///< where prompts branch, as after a system prompt
};

/// The recurrent state and the window pages that a sequence had at `size` tokens. Forks share it.
struct Snapshot {
  enum class Place : uint8_t { Device, Host, Evicted };

  int size = 0;
  /// The fewest tokens that a sequence can resume with. Only without recurrent state is it below `size`.
  int min_size = 0;
  SnapshotUse use = SnapshotUse::Turn;
  bool is_superseded = false;
  uint64_t last_use = 0;
  /// How many sequences are about to resume from it. While there are any, it is not evicted.
  int pins = 0;

  Place place = Place::Device;
  /// On the device: one of CachePools::snapshot_slots if the model has state, and references to window pages.
  PageList slot;
  PageList window;
  /// On the host: the state and then the window pages, and the entries of the window's page table that those
  /// are.
  std::vector<std::byte> host_copy;
  Range host_window;

  Range window_entries() const {
    return place == Place::Host ? host_window : Range{window.first(), window.size()};
  }
};

/// What the bytes of an exported snapshot mean. The fields are as in Snapshot.
struct SnapshotShape {
  int size = 0;
  int min_size = 0;
  SnapshotUse use = SnapshotUse::Turn;
  Range window;
};

/// Takes snapshots, and keeps them within the plan. A new snapshot is on the device. When the device runs
/// short, the least valuable move to the host, and when the host runs short, they are evicted.
class SnapshotStore {
 public:
  /// Keeps references to `pools` and `host`.
  SnapshotStore(CachePools& pools, const SnapshotPlan& plan, Device& host);

  /// Whether the plan has room for any snapshot of a prompt.
  bool can_save_prompts() const;

  /// Saves the state in `slot`, and the pages of `window` that are needed to go on from `size` tokens.
  /// Returns null if there is no room.
  std::shared_ptr<Snapshot> take(SnapshotUse use, int size, int slot, const PageList& window);
  /// Puts the state of a pinned snapshot in `slot`, and returns its window pages for the first `size` tokens.
  PageList restore(Snapshot& snapshot, int size, int slot);
  /// Takes one snapshot's window pages off the device. That need not free a page, as others may share them.
  /// Throws ContextFull if no snapshot can leave.
  void release_window_pages();

  /// Copies a snapshot that is on the device or on the host: its state, and then its window pages.
  void copy_out(const Snapshot& snapshot, std::span<std::byte> bytes);
  /// As `restore`, from the result of `copy_out` for a snapshot with these window entries.
  PageList copy_in(std::span<const std::byte> bytes, Range window_entries, int size, int slot);

 private:
  using Filter = std::function<bool(const Snapshot&)>;

  int count(const Filter& filter) const;
  /// Null if none passes the filter.
  Snapshot* least_valuable(const Filter& filter) const;
  bool make_slot_free(SnapshotUse use);
  /// Evicts snapshots from the host until it can take `newcomer`, but none that is worth more.
  bool make_host_room(const Snapshot& newcomer);
  /// Moves it to the host, or else evicts it. False if it is pinned and the host has no room.
  bool spill(Snapshot& snapshot);
  void move_to_host(Snapshot& snapshot, int32_t state_slot);
  void download(int32_t state_slot, const PageList& window, std::span<std::byte> bytes);
  /// 0 for a snapshot that has no slot.
  int state_item(const Snapshot& snapshot) const;

  CachePools& pools_;
  SnapshotPlan plan_;
  Device& host_;
  /// The sequences own them.
  std::vector<std::weak_ptr<Snapshot>> snapshots_;
  /// Counts uses. Eviction goes by this and never by the time, so that it repeats from run to run.
  uint64_t clock_ = 0;
};

}  // namespace trivet
