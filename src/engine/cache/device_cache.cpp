#include "engine/cache/device_cache.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace trivet {
namespace {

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

void DeviceCache::download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes,
                           ThreadPool& threads) {
  copier_.download(kind, items, bytes, threads);
}

void DeviceCache::upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
                         ThreadPool& threads) {
  for (const int32_t item : items) zero_new_pages(kind, item);
  copier_.upload(kind, items, bytes, threads);
}

void DeviceCache::back_up(std::span<const int32_t> slots) const {
  for_each_backup(arrays_, slots, [&](const Span& from, const Span& to) { stream_.copy(from, to); });
}

void DeviceCache::roll_back(std::span<const int32_t> slots) const {
  for_each_backup(arrays_, slots, [&](const Span& to, const Span& from) { stream_.copy(from, to); });
}

}  // namespace trivet
