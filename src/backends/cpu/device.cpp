// The device, and the entry to the module of one instruction set.
#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/stream.h"
#include "base/os/host_memory.h"
#include "base/os/processor.h"
#include "device/backend.h"

namespace trivet::cpu {
namespace {

class CpuLayout final : public Layout {
 public:
  size_t matrix_bytes(TensorType type, int rows, int columns) const override {
    return cpu::matrix_bytes(type, rows, columns);
  }

  void pack_rows(TensorType type, int rows, int columns, const std::byte* stored,
                 std::byte* packed) const override {
    cpu::pack_rows(type, rows, columns, stored, packed);
  }

  size_t page_bytes(TensorType type, int kv_heads, int head_size) const override {
    return cpu::page_bytes(type, kv_heads, head_size);
  }

  size_t workspace_bytes(const OpLimits& limits) const override {
    return std::max(project_workspace_bytes(limits), attention_workspace_bytes(limits));
  }
};

DeviceInfo describe_processor() {
  const uint64_t memory = host_memory().total;
  return {.name = "CPU",
          .description = processor_name(),
          .architecture = std::string(instruction_set_name()),
          .kind = DeviceKind::Cpu,
          .memory = memory,
          .max_allocation = memory,
          .shares_host_memory = true,
          .reads_pinned_memory = true};
}

class CpuDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }
  const Layout& layout() const override { return layout_; }
  std::optional<uint64_t> free_memory() override { return host_memory().available; }

  std::byte* allocate(size_t bytes, MemoryKind /*kind*/) override {
    // Linux may overcommit, and then kill the process when the pages are touched.
    return bytes <= info_.max_allocation ? allocate_pages(bytes) : nullptr;
  }

  void release(std::byte* data, size_t /*bytes*/, MemoryKind /*kind*/) noexcept override {
    release_pages(data);
  }

  std::unique_ptr<Stream> create_stream(const StreamOptions& options) override {
    return cpu::create_stream(*this, options.threads);
  }

 private:
  DeviceInfo info_ = describe_processor();
  CpuLayout layout_;
};

std::vector<std::unique_ptr<Device>> open_devices(const BackendOptions& /*options*/) {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(std::make_unique<CpuDevice>());
  return devices;
}

}  // namespace
}  // namespace trivet::cpu

const trivet::Backend* trivet_backend() {
  static constexpr trivet::Backend kBackend{trivet::kBackendVersion, trivet::cpu::open_devices};
  return &kBackend;
}
