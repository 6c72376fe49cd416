#pragma once

#include <array>
#include <vector>

#include "device/stream.h"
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
  /// Pinned memory that holds a snapshot's part of any one array.
  Span staging;

  std::vector<CacheArray>& operator[](CacheKind kind) { return by_kind[static_cast<int>(kind)]; }
  const std::vector<CacheArray>& operator[](CacheKind kind) const { return by_kind[static_cast<int>(kind)]; }
};

/// The CacheMemory of a device in this process.
class DeviceCache final : public CacheMemory {
 public:
  /// Keeps references to both.
  DeviceCache(const CacheArrays& arrays, Stream& stream) : arrays_(arrays), stream_(stream) {}

  void copy(CacheKind kind, int from, int to) override;
  void zero(CacheKind kind, int item) override;
  std::vector<std::byte> download(CacheKind kind, std::span<const int32_t> items) override;
  void upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes) override;

  /// Must come before the first use of `page`. Pages are handed out from the lowest and zeroed only as they
  /// come into use, so start-up does not wait for a large cache, and the host gives no memory to its unused
  /// part.
  void zero_new_pages(CacheKind kind, int page);

  /// These queue copies of a step's recurrent state to CacheArray::backup, and back from it.
  void back_up(std::span<const int32_t> slots) const;
  void roll_back(std::span<const int32_t> slots) const;

 private:
  const CacheArrays& arrays_;
  Stream& stream_;
  /// For each kind, the first page that was never touched.
  std::array<int, kCacheKinds> zeroed_{};
};

}  // namespace trivet
