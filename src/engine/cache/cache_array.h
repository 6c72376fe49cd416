#pragma once

#include <array>
#include <vector>

#include "device/memory.h"
#include "engine/cache/cache_memory.h"

namespace trivet {

/// One layer's part of a pool, such as its keys.
struct CacheArray {
  Span span;
  int item_count = 0;
  size_t item_bytes = 0;
  /// For recurrent state in a row split: as large as the running sequences' slots. Otherwise empty.
  Span backup;

  Span items(int first, int count = 1) const { return span.slice(first * item_bytes, count * item_bytes); }
};

/// Where one device keeps its part of the pools.
struct CacheArrays {
  std::array<std::vector<CacheArray>, kCacheKinds> by_kind;
  /// Pinned memory, through which items go to the host and come back.
  Span staging;

  std::vector<CacheArray>& operator[](CacheKind kind) { return by_kind[static_cast<int>(kind)]; }
  const std::vector<CacheArray>& operator[](CacheKind kind) const { return by_kind[static_cast<int>(kind)]; }

  /// The bytes of one item in all layers.
  size_t item_bytes(CacheKind kind) const {
    size_t bytes = 0;
    for (const CacheArray& array : (*this)[kind]) bytes += array.item_bytes;
    return bytes;
  }
};

}  // namespace trivet
