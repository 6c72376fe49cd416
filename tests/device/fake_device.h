#pragma once

#include <utility>

#include "device/device.h"

namespace trivet::test {

/// A device that only has a description and hands out host memory, up to `info.memory`.
class FakeDevice final : public Device {
 public:
  explicit FakeDevice(DeviceInfo info) : info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }
  const Layout& layout() const override { throw Error("a fake device has no layout"); }
  std::optional<uint64_t> free_memory() override { return info_.memory - used_; }

  std::byte* allocate(size_t bytes, MemoryKind) override {
    if (bytes > info_.memory - used_) return nullptr;
    used_ += bytes;
    return new std::byte[bytes];
  }

  void release(std::byte* data, size_t bytes, MemoryKind) noexcept override {
    used_ -= bytes;
    delete[] data;
  }

  std::unique_ptr<Stream> create_stream(const StreamOptions&) override {
    throw Error("a fake device has no streams");
  }

  uint64_t used() const { return used_; }

 private:
  DeviceInfo info_;
  uint64_t used_ = 0;
};

}  // namespace trivet::test
