#include "backends/common/gpu_device.h"
#include "backends/sycl/host/generation.h"
#include "backends/sycl/host/refusal.h"
#include "backends/sycl/host/selection.h"
#include "backends/sycl/kernel_set.h"
#include "backends/sycl/nvidia/option.h"
#include "backends/sycl/query.h"
#include "backends/sycl/queue.h"
#include "backends/sycl/stream.h"
#include "base/log.h"
#include "base/os/environment.h"
#include "base/os/host_memory.h"

namespace trivet::sycl_backend {
namespace {

sycl::usm::alloc allocation_of(Usm memory) {
  if (memory == Usm::Device) return sycl::usm::alloc::device;
  return memory == Usm::Shared ? sycl::usm::alloc::shared : sycl::usm::alloc::host;
}

std::string driver_of(const DeviceFacts& facts) {
  if (facts.is_nvidia_gpu()) return facts.driver;
  return (facts.level_zero ? "Level Zero " : "OpenCL ") + facts.driver;
}

/// The devices that this build has code for. The runtime has already applied ONEAPI_DEVICE_SELECTOR to its
/// list.
std::vector<sycl::device> list_devices() {
  std::vector<sycl::device> found = sycl::device::get_devices();
  std::erase_if(found, [](const sycl::device& device) {
    return (device.get_backend() == sycl::backend::ext_oneapi_cuda) != kBuiltForNvidia;
  });
  return found;
}

DeviceInfo describe(const sycl::device& device, const DeviceFacts& facts, const Profile& profile) {
  return {.description = device.get_info<info::name>(),
          .architecture = profile.architecture,
          .driver = driver_of(facts),
          .kind = facts.kind,
          .memory = facts.memory,
          .max_allocation = profile.max_allocation,
          .shares_host_memory = profile.memory != Usm::Device,
          .peak_bandwidth = peak_bandwidth(facts),
          .pci_address = pci_address(facts)};
}

/// It connects to no peer, since a pointer is valid only in the context that allocated it.
class SyclDevice final : public common::GpuDevice {
 public:
  SyclDevice(const common::CardPart& part, const sycl::device& device, Profile profile)
      : GpuDevice(part), device_(device), context_(device), profile_(std::move(profile)) {}

  std::unique_ptr<Stream> create_stream(const StreamOptions& options) override {
    return guard(info().name, "creating a queue", [&] {
      const kernels::Queue sizes{profile_.resident_groups, profile_.local_bytes};
      return sycl_backend::create_stream(*this, context_, sizes, setup_for(options));
    });
  }

 private:
  std::optional<uint64_t> free_on_card() override { return ask<intel_info::free_memory>(device_); }

  std::byte* allocate_by_driver(size_t bytes, MemoryKind kind) override {
    const Usm memory = is_pinned(kind) ? Usm::Host : profile_.memory;
    if (bytes > profile_.max_allocation) return nullptr;
    if (std::byte* data = try_allocation(bytes, memory)) return data;

    std::byte* small = try_allocation(1, memory);
    if (small != nullptr) release_by_driver(small, kind);
    const auto free = memory == Usm::Device ? free_on_card() : host_memory().available;
    expect_out_of_memory(info().name, {bytes, kind, free, small != nullptr});
    return nullptr;
  }

  std::byte* try_allocation(size_t bytes, Usm memory) {
    return static_cast<std::byte*>(guard(info().name, "allocating", [&] {
      return sycl::aligned_alloc(kBufferAlignment, bytes, device_, context_, allocation_of(memory));
    }));
  }

  void release_by_driver(std::byte* data, MemoryKind /*kind*/) noexcept override {
    try {
      sycl::free(data, context_);
    } catch (const sycl::exception&) {
      // Freeing fails only on a lost device, whose memory is gone anyway.
    }
  }

  sycl::device device_;
  /// The context holds this device alone: with several, the driver mirrors their memory in host memory.
  sycl::context context_;
  Profile profile_;
};

std::vector<std::unique_ptr<Device>> open_devices(const BackendOptions& asked) {
  BackendOptions options = asked;
  if (environment_variable("GGML_SYCL_ENABLE_HOST_PINNED_MEM") == "0") options.pinned_memory = false;

  const std::vector<sycl::device> found = list_devices();
  std::vector<DeviceFacts> facts;
  for (const sycl::device& device : found) {
    const std::string reason = obstacle(facts.emplace_back(facts_of(device)));
    if (device.is_gpu() && !reason.empty())
      log_warning(device.get_info<info::name>() + " is left out: " + reason);
  }

  std::vector<std::unique_ptr<Device>> devices;
  int ordinal = 0;
  for (const size_t index : select_devices(facts)) {
    const Profile profile = profile_of(facts[index], Overrides::from_environment());
    const common::Card card{"SYCL", ordinal++, describe(found[index], facts[index], profile),
                            kernels_for(profile), profile.cores};
    for (const common::CardPart& part : common::parts_of(card, options))
      devices.push_back(std::make_unique<SyclDevice>(part, found[index], profile));
  }
  if (devices.empty()) {
    throw Error(
        kBuiltForNvidia
            ? "this build is for NVIDIA's cards, and the SYCL runtime offers none; it needs its CUDA adapter"
            : "no usable device was found; install Intel's GPU driver, join the render group, and check "
              "ONEAPI_DEVICE_SELECTOR");
  }
  return devices;
}

}  // namespace
}  // namespace trivet::sycl_backend

const trivet::Backend* trivet_backend() {
  static constexpr trivet::Backend kBackend{trivet::kBackendVersion, trivet::sycl_backend::open_devices};
  return &kBackend;
}
