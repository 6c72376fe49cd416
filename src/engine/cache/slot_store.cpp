#include "engine/cache/slot_store.h"

#include <algorithm>

namespace trivet {

void SlotStore::save(Stream& stream, int slot, std::vector<std::byte>& saved) const {
  for (const Array& array : arrays_) stream.copy(array.slot(slot), array.staging);
  size_t bytes = saved.size();
  for (const Array& array : arrays_) bytes += array.staging.size;
  saved.reserve(bytes);
  stream.synchronize();
  for (const Array& array : arrays_) {
    saved.insert(saved.end(), array.staging.data, array.staging.data + array.staging.size);
  }
}

std::span<const std::byte> SlotStore::restore(Stream& stream, int slot,
                                              std::span<const std::byte> saved) const {
  if (saved.empty()) {
    for (const Array& array : arrays_) stream.zero(array.slot(slot));
    return saved;
  }
  for (const Array& array : arrays_) {
    if (saved.size() < array.staging.size) throw Error("internal error: a saved state is too short");
    std::ranges::copy(saved.first(array.staging.size), array.staging.data);
    stream.copy(array.staging, array.slot(slot));
    saved = saved.subspan(array.staging.size);
  }
  stream.synchronize();
  return saved;
}

void SlotStore::copy_slots(Stream& stream, std::span<const int32_t> slots, Span Array::*from,
                           Span Array::*to) const {
  // One copy serves all of them; the slots in between do not change in this step.
  const auto [lowest, highest] = std::ranges::minmax(slots);
  for (const Array& array : arrays_) {
    if (array.backup.size == 0) continue;
    const size_t offset = std::max(lowest, 0) * array.staging.size;
    const size_t bytes = (highest + 1) * array.staging.size - offset;
    stream.copy((array.*from).slice(offset, bytes), (array.*to).slice(offset, bytes));
  }
}

void SlotStore::back_up(Stream& stream, std::span<const int32_t> slots) const {
  copy_slots(stream, slots, &Array::slots, &Array::backup);
}

void SlotStore::roll_back(Stream& stream, std::span<const int32_t> slots) const {
  copy_slots(stream, slots, &Array::backup, &Array::slots);
}

}  // namespace trivet
