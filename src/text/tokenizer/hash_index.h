#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace trivet {

/// Finds the items of an array by key. It is one allocation, where std::unordered_map would make one
/// for each of a vocabulary's hundreds of thousands of entries.
class HashIndex {
 public:
  static constexpr int32_t kAbsent = -1;

  /// Room for this many items.
  explicit HashIndex(size_t capacity) : slots_(std::bit_ceil(2 * capacity + 1)) {}

  /// The position of the first item added under this hash for which `matches(position)` holds.
  template <class Matches>
  int32_t find(uint64_t hash, Matches matches) const {
    for (size_t slot = first_slot(hash); slots_[slot].position != kAbsent; slot = first_slot(slot + 1)) {
      if (slots_[slot].tag == tag(hash) && matches(slots_[slot].position)) return slots_[slot].position;
    }
    return kAbsent;
  }

  void add(uint64_t hash, int32_t position) {
    size_t slot = first_slot(hash);
    while (slots_[slot].position != kAbsent) slot = first_slot(slot + 1);
    slots_[slot] = {tag(hash), position};
  }

 private:
  struct Slot {
    uint32_t tag = 0;
    int32_t position = kAbsent;
  };

  static uint32_t tag(uint64_t hash) { return static_cast<uint32_t>(hash >> 32); }
  size_t first_slot(uint64_t hash) const { return hash & (slots_.size() - 1); }

  std::vector<Slot> slots_;
};

}  // namespace trivet
