#include "engine/cache/cache_pools.h"

#include <algorithm>
#include <utility>

#include "ops/ops.h"

namespace trivet {

CachePools::CachePools(const Plan& plan, std::vector<CacheMemory*> device_memories)
    : capacity(plan.capacity),
      has_state(plan.has_state()),
      has_window(capacity.window > 0),
      pages(capacity.pages()),
      window_pages(capacity.window_pages()),
      slots(capacity.sequences),
      snapshot_slots(has_state ? capacity.device_snapshots : 0),
      devices(std::move(device_memories)) {}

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

}  // namespace trivet
