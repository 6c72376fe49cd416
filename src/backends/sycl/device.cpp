#include <algorithm>

#include "backends/sycl/kernels.h"
#include "backends/sycl/queue.h"
#include "backends/sycl/stream.h"
#include "device/backend.h"
#include "kernels/layout.h"

namespace trivet::sycl_backend {
namespace {

namespace info = sycl::info::device;
namespace intel_info = sycl::ext::intel::info::device;

bool has_width(const sycl::device& device, size_t width) {
  return std::ranges::count(device.get_info<info::sub_group_sizes>(), width) > 0;
}

DeviceKind kind_of(const sycl::device& device) {
  if (!device.is_gpu()) return DeviceKind::EmulatedGpu;
    // SYCL 2020 deprecates this query, and oneAPI 2025 has no other.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  return device.get_info<info::host_unified_memory>() ? DeviceKind::IntegratedGpu : DeviceKind::DiscreteGpu;
#pragma clang diagnostic pop
}

DeviceInfo describe(const sycl::device& device, size_t ordinal) {
  const bool has_address = device.has(sycl::aspect::ext_intel_pci_address);
  return {.name = "SYCL" + std::to_string(ordinal),
          .description = device.get_info<info::name>(),
          .architecture = device.is_gpu() ? "gpu" : "cpu",
          .driver = device.get_info<info::driver_version>(),
          .kind = kind_of(device),
          .memory = device.get_info<info::global_mem_size>(),
          .max_allocation = device.get_info<info::max_mem_alloc_size>(),
          .pci_address = has_address ? device.get_info<intel_info::pci_address>() : ""};
}

class SyclDevice final : public Device {
 public:
  SyclDevice(const sycl::device& device, size_t ordinal)
      : device_(device),
        context_(device),
        info_(describe(device, ordinal)),
        kernels_(has_width(device, 16) ? kernels_16() : kernels_32()) {}

  const DeviceInfo& info() const override { return info_; }
  const Layout& layout() const override { return layout_; }
  std::vector<KernelVariant> kernel_variants() const override { return kernels_.variants(); }

  std::optional<uint64_t> free_memory() override {
    if (!device_.has(sycl::aspect::ext_intel_free_memory)) return std::nullopt;
    return guard(info_.name, "reporting its memory",
                 [&] { return device_.get_info<intel_info::free_memory>(); });
  }

  std::byte* allocate(size_t bytes, MemoryKind kind) override {
    const auto usm = kind == MemoryKind::Pinned ? sycl::usm::alloc::host : sycl::usm::alloc::device;
    return guard(info_.name, "allocating", [&] {
      return static_cast<std::byte*>(sycl::aligned_alloc(kBufferAlignment, bytes, device_, context_, usm));
    });
  }

  void release(std::byte* data, size_t /*bytes*/, MemoryKind /*kind*/) noexcept override {
    try {
      sycl::free(data, context_);
    } catch (const sycl::exception&) {
      // A lost device has taken its memory with it.
    }
  }

  std::unique_ptr<Stream> create_stream(const StreamOptions& options) override {
    return guard(info_.name, "creating a queue", [&] {
      // A GPU's compute unit runs 8 threads of 16 lanes, so two of them hold a work-group of 256.
      const auto units = static_cast<int>(device_.get_info<info::max_compute_units>());
      const kernels::Queue shape{device_.is_gpu() ? std::max(1, units / 2) : units,
                                 device_.get_info<info::local_mem_size>()};
      return sycl_backend::create_stream(*this, context_, shape, kernels_.choose(options.variants));
    });
  }

 private:
  sycl::device device_;
  /// This device alone: a context of several makes the driver mirror their memory in host memory.
  sycl::context context_;
  DeviceInfo info_;
  kernels::GpuLayout layout_;
  kernels::KernelSet kernels_;
};

bool is_usable(const sycl::device& device) {
  return device.has(sycl::aspect::usm_device_allocations) && device.has(sycl::aspect::usm_host_allocations) &&
         device.has(sycl::aspect::fp16) && (has_width(device, 16) || has_width(device, 32));
}

/// GPUs first. A card that Level Zero offers is not listed again under OpenCL.
std::vector<sycl::device> usable_devices() {
  std::vector<sycl::device> devices = sycl::device::get_devices();
  std::erase_if(devices, std::not_fn(is_usable));
  const bool level_zero =
      std::ranges::count(devices, sycl::backend::ext_oneapi_level_zero, &sycl::device::get_backend) > 0;
  std::erase_if(devices, [&](const sycl::device& device) {
    return level_zero && device.is_gpu() && device.get_backend() == sycl::backend::opencl;
  });
  std::ranges::stable_partition(devices, &sycl::device::is_gpu);
  return devices;
}

std::vector<std::unique_ptr<Device>> open_devices() {
  std::vector<std::unique_ptr<Device>> devices;
  for (const sycl::device& device : usable_devices())
    devices.push_back(std::make_unique<SyclDevice>(device, devices.size()));
  if (devices.empty()) {
    throw Error(
        "no device with USM and half precision was found; install Intel's GPU driver, join the render group, "
        "and check ONEAPI_DEVICE_SELECTOR");
  }
  return devices;
}

}  // namespace
}  // namespace trivet::sycl_backend

const trivet::Backend* trivet_backend() {
  static constexpr trivet::Backend kBackend{trivet::kBackendVersion, trivet::sycl_backend::open_devices};
  return &kBackend;
}
