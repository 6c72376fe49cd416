#pragma once

#include <array>

#include "device/stream.h"
#include "engine/cache/cache_array.h"
#include "engine/cache/staged_copier.h"

namespace trivet {

/// The CacheMemory of a device in this process.
class DeviceCache final : public CacheMemory {
 public:
  /// Keeps references to both.
  DeviceCache(const CacheArrays& arrays, Stream& stream)
      : arrays_(arrays), stream_(stream), copier_(arrays, stream) {}

  void copy(CacheKind kind, int from, int to) override;
  void zero(CacheKind kind, int item) override;
  size_t item_bytes(CacheKind kind) const override { return arrays_.item_bytes(kind); }
  void download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes,
                ThreadPool& threads) override;
  void upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
              ThreadPool& threads) override;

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
  StagedCopier copier_;
  /// For each kind, the first page that was never touched.
  std::array<int, kCacheKinds> zeroed_{};
};

}  // namespace trivet
