#include "device/buffer.h"

#include <fmt/format.h>

#include <utility>

#include "base/log.h"

namespace trivet {

Buffer::Buffer(Device& device, size_t bytes, MemoryKind kind)
    : device_(&device), span_{&device, kind, bytes == 0 ? nullptr : device.allocate(bytes, kind), bytes} {
  if (span_.data != nullptr || bytes == 0) return;
  const DeviceInfo& info = device.info();
  if (is_host(kind)) {
    throw OutOfMemory(fmt::format("{} could not {} {} of host memory; close other programs", info.name,
                                  is_pinned(kind) ? "pin" : "allocate", format_bytes(bytes)));
  }
  const std::optional<uint64_t> free = device.free_memory();
  throw OutOfMemory(fmt::format(
      "{} could not allocate {} (it has {}, with {} free); use a smaller -c or a smaller quantization",
      info.name, format_bytes(bytes), format_bytes(info.memory),
      free ? format_bytes(*free) : "an unknown amount"));
}

Buffer::Buffer(Buffer&& other) noexcept : device_(other.device_), span_(std::exchange(other.span_, {})) {}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(span_, other.span_);
  return *this;
}

Buffer::~Buffer() {
  if (span_.data != nullptr) device_->release(span_.data, span_.size, span_.kind);
}

}  // namespace trivet
