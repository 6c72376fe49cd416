#include "engine/cache/cache_pools.h"

#include <algorithm>
#include <utility>

#include "base/os/processor.h"
#include "ops/ops.h"

namespace trivet {
namespace {

/// So many threads copy about as fast as PCIe 5.
constexpr int kMaxCopyThreads = 8;

}  // namespace

CachePools::CachePools(const Plan& plan, std::vector<CacheMemory*> device_memories, int threads)
    : capacity(plan.capacity),
      has_state(plan.has_state()),
      has_window(capacity.window > 0),
      pages(capacity.pages()),
      window_pages(capacity.window_pages()),
      slots(capacity.sequences),
      snapshot_slots(has_state ? capacity.device_snapshots : 0),
      devices(std::move(device_memories)),
      copy_threads(capacity.exports_cache ? std::min(threads > 0 ? threads : usable_cores(), kMaxCopyThreads)
                                          : 1) {}

int CachePools::first_window_page(int position) const {
  return std::max(position - capacity.window + 1, 0) / kPageTokens;
}

int CachePools::earliest_position(int first_page) const {
  return first_page == 0 ? 0 : first_page * kPageTokens + capacity.window - 1;
}

void CachePools::copy(CacheKind kind, int from, int to) const {
  for (CacheMemory* device : devices) device->copy(kind, from, to);
}

void CachePools::zero(CacheKind kind, int item) const {
  for (CacheMemory* device : devices) device->zero(kind, item);
}

size_t CachePools::item_bytes(CacheKind kind) const {
  size_t bytes = 0;
  for (const CacheMemory* device : devices) bytes += device->item_bytes(kind);
  return bytes;
}

void CachePools::download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes) {
  for (CacheMemory* device : devices) {
    const size_t size = items.size() * device->item_bytes(kind);
    if (size > 0) device->download(kind, items, bytes.first(size), copy_threads);
    bytes = bytes.subspan(size);
  }
}

void CachePools::upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
                        int skipped) {
  if (items.empty() || bytes.empty()) return;
  const size_t downloaded = bytes.size() / item_bytes(kind);
  if (skipped + items.size() > downloaded) throw Error("internal error: a copy of the cache is too short");
  for (CacheMemory* device : devices) {
    const size_t each = device->item_bytes(kind);
    if (each > 0)
      device->upload(kind, items, bytes.subspan(skipped * each, items.size() * each), copy_threads);
    bytes = bytes.subspan(downloaded * each);
  }
}

}  // namespace trivet
