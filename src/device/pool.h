#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "device/buffer.h"

namespace trivet {

/// Hands out pieces of a few large allocations, the slabs, and releases them all together.
///
/// A pool without a device only measures: it learns which slabs a series of requests needs. A pool made
/// from those sizes then serves the same series, so a plan and its allocation cannot disagree.
class Pool {
 public:
  /// A measuring pool. A request beyond `max_slab` gets a slab of its own, for the caller to notice.
  explicit Pool(size_t max_slab) : max_slab_(max_slab) {}
  /// Throws OutOfMemory if the device has no room.
  Pool(Device& device, MemoryKind kind, size_t max_slab, std::span<const size_t> slab_sizes);

  /// A piece that starts on a multiple of kBufferAlignment. Its data is null if the pool only measures.
  Span take(size_t bytes);

  /// The bytes taken from each slab so far.
  const std::vector<size_t>& slab_sizes() const { return taken_; }

 private:
  size_t max_slab_;
  std::vector<size_t> taken_;
  std::vector<Buffer> slabs_;
};

}  // namespace trivet
