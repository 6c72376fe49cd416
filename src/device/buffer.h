#pragma once

#include "device/device.h"

namespace trivet {

/// One allocation, released with the buffer.
class Buffer {
 public:
  Buffer() = default;
  /// Throws OutOfMemory if the device has no room.
  Buffer(Device& device, size_t bytes, MemoryKind kind = MemoryKind::Device);
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  const Span& span() const { return span_; }

 private:
  Device* device_ = nullptr;
  Span span_;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace trivet
