#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "device/stream.h"

namespace trivet {

/// What one device's layers keep of each sequence in a slot of fixed size: recurrent state, and windows.
class SlotStore {
 public:
  struct Array {
    Span slots;
    /// Pinned, and as large as one slot.
    Span staging;
    /// As large as `slots`, or empty if a step that is done again needs no way back.
    Span backup;

    Span slot(int index) const { return slots.slice(index * staging.size, staging.size); }
  };

  void add(const Array& array) { arrays_.push_back(array); }

  /// Appends the slot's bytes to `saved`.
  void save(Stream& stream, int slot, std::vector<std::byte>& saved) const;
  /// Takes from the front of `saved` what `save` gave, and returns the rest. Nothing at all clears the slot.
  std::span<const std::byte> restore(Stream& stream, int slot, std::span<const std::byte> saved) const;

  /// These queue copies of a step's slots within the device.
  void back_up(Stream& stream, std::span<const int32_t> slots) const;
  void roll_back(Stream& stream, std::span<const int32_t> slots) const;

 private:
  void copy_slots(Stream& stream, std::span<const int32_t> slots, Span Array::*from, Span Array::*to) const;

  std::vector<Array> arrays_;
};

}  // namespace trivet
