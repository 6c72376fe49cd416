#include "engine/cache/device_cache.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace trivet {
namespace {

/// Calls `copy(on_device, in_staging)` for each run of consecutive items.
template <class Copy>
void for_each_run(const CacheArray& array, std::span<const int32_t> items, const Span& staging, Copy copy) {
  for (size_t first = 0, end = 0; first < items.size(); first = end) {
    for (++end; end < items.size() && items[end] == items[end - 1] + 1;) ++end;
    const Span on_device = array.items(items[first], static_cast<int>(end - first));
    copy(on_device, staging.slice(first * array.item_bytes, on_device.size));
  }
}

/// Calls `copy(state, backup)` for each array that has a backup. One range covers all of `slots`, since the
/// slots between them do not change in the step.
template <class Copy>
void for_each_backup(const CacheArrays& arrays, std::span<const int32_t> slots, Copy copy) {
  const auto [lowest, highest] = std::ranges::minmax(slots);
  const int first = std::max(lowest, 0);  // Padding has slot -1.
  for (const CacheArray& array : arrays[CacheKind::StateSlots]) {
    if (array.backup.size == 0) continue;
    const Span state = array.items(first, highest + 1 - first);
    copy(state, array.backup.slice(first * array.item_bytes, state.size));
  }
}

}  // namespace

void DeviceCache::zero_new_pages(CacheKind kind, int page) {
  constexpr int kPagesAtOnce = 32;
  int& zeroed = zeroed_[static_cast<int>(kind)];
  if (kind == CacheKind::StateSlots || page < zeroed) return;
  const int end = round_up(page + 1, kPagesAtOnce);
  for (const CacheArray& array : arrays_[kind])
    stream_.zero(array.items(zeroed, std::min(end, array.item_count) - zeroed));
  zeroed = end;
}

void DeviceCache::copy(CacheKind kind, int from, int to) {
  zero_new_pages(kind, to);
  for (const CacheArray& array : arrays_[kind]) stream_.copy(array.items(from), array.items(to));
}

void DeviceCache::zero(CacheKind kind, int item) {
  for (const CacheArray& array : arrays_[kind]) stream_.zero(array.items(item));
}

std::vector<std::byte> DeviceCache::download(CacheKind kind, std::span<const int32_t> items) {
  size_t total = 0;
  for (const CacheArray& array : arrays_[kind]) total += items.size() * array.item_bytes;
  std::vector<std::byte> bytes;
  bytes.reserve(total);
  for (const CacheArray& array : arrays_[kind]) {
    const Span staging = arrays_.staging.slice(0, items.size() * array.item_bytes);
    for_each_run(array, items, staging, [&](const Span& from, const Span& to) { stream_.copy(from, to); });
    stream_.synchronize();
    bytes.insert(bytes.end(), staging.data, staging.data + staging.size);
  }
  return bytes;
}

void DeviceCache::upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes) {
  for (const int32_t item : items) zero_new_pages(kind, item);
  for (const CacheArray& array : arrays_[kind]) {
    const Span staging = arrays_.staging.slice(0, items.size() * array.item_bytes);
    if (bytes.size() < staging.size) throw Error("internal error: a snapshot is too short");
    std::ranges::copy(bytes.first(staging.size), staging.data);
    bytes = bytes.subspan(staging.size);
    for_each_run(array, items, staging, [&](const Span& to, const Span& from) { stream_.copy(from, to); });
    stream_.synchronize();
  }
}

void DeviceCache::back_up(std::span<const int32_t> slots) const {
  for_each_backup(arrays_, slots, [&](const Span& from, const Span& to) { stream_.copy(from, to); });
}

void DeviceCache::roll_back(std::span<const int32_t> slots) const {
  for_each_backup(arrays_, slots, [&](const Span& to, const Span& from) { stream_.copy(from, to); });
}

}  // namespace trivet
