#include "device/pool.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace trivet {

Pool::Pool(Device& device, MemoryKind kind, size_t max_slab, std::span<const size_t> slab_sizes)
    : max_slab_(max_slab) {
  for (const size_t bytes : slab_sizes) slabs_.emplace_back(device, bytes, kind);
}

Span Pool::take(size_t bytes) {
  if (bytes == 0) return {};
  const size_t padded = round_up(bytes, kBufferAlignment);
  const auto has_room = [&](size_t taken) { return taken + padded <= max_slab_; };
  const auto slab = static_cast<size_t>(std::ranges::find_if(taken_, has_room) - taken_.begin());
  if (slab == taken_.size()) taken_.push_back(0);
  const size_t offset = taken_[slab];
  taken_[slab] += padded;

  if (slabs_.empty()) return {.size = bytes};
  if (slab >= slabs_.size()) fail("internal error: a pool was asked for more than was planned");
  return slabs_[slab].span().slice(offset, bytes);
}

}  // namespace trivet
