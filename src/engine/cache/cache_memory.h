#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/thread_pool.h"

namespace trivet {

/// The pools in which layers keep what they remember of sequences. Each pool is cut into numbered items, and
/// an item's number means the same in every layer and on every device.
enum class CacheKind : uint8_t {
  Pages,        ///< keys and values that are kept for every position
  WindowPages,  ///< keys and values of sliding-window layers
  /// Recurrent state: a slot for each sequence that may run, and after those the slots for snapshots.
  StateSlots,
};
inline constexpr int kCacheKinds = static_cast<int>(CacheKind::StateSlots) + 1;

/// One device's part of the pools, whether the device is in this process or in another rank.
class CacheMemory {
 public:
  virtual ~CacheMemory() = default;

  /// These two queue work on the device, and do not wait for it.
  virtual void copy(CacheKind kind, int from, int to) = 0;
  virtual void zero(CacheKind kind, int item) = 0;

  /// The bytes of one item in all of the device's layers.
  virtual size_t item_bytes(CacheKind kind) const = 0;
  /// Copies items to the host, where they lie one after another.
  virtual void download(CacheKind kind, std::span<const int32_t> items, std::span<std::byte> bytes,
                        ThreadPool& threads) = 0;
  /// Copies the result of `download` to the same number of items. It returns when `bytes` are read, which may
  /// be before the device has them.
  virtual void upload(CacheKind kind, std::span<const int32_t> items, std::span<const std::byte> bytes,
                      ThreadPool& threads) = 0;
};

}  // namespace trivet
