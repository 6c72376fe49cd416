#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace trivet {

class Device;

inline constexpr size_t kBufferAlignment = 256;

enum class MemoryKind : uint8_t {
  Device,  ///< for ops; the host may touch it only if `DeviceInfo::shares_host_memory`
  Pinned,  ///< host memory that its device copies to and from
  /// Pinned memory that the host fills once and ops then read in place, so that the device may cache it.
  PinnedWeights,
  /// Ordinary host memory, which its device only copies to and from, and more slowly.
  Pageable,
};

constexpr bool is_host(MemoryKind kind) { return kind != MemoryKind::Device; }
constexpr bool is_pinned(MemoryKind kind) { return is_host(kind) && kind != MemoryKind::Pageable; }

/// A range of memory that knows its device. It owns nothing.
struct Span {
  const Device* device = nullptr;
  MemoryKind kind = MemoryKind::Device;
  std::byte* data = nullptr;
  size_t size = 0;

  Span slice(size_t offset, size_t bytes) const {
    if (offset > size || bytes > size - offset)
      throw Error("internal error: a slice lies outside its buffer");
    return {device, kind, data + offset, bytes};
  }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

}  // namespace trivet
