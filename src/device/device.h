#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/launch_shape.h"
#include "device/memory.h"
#include "device/stream.h"
#include "ops/layout.h"

namespace trivet {

/// In order of preference for the default device.
enum class DeviceKind : uint8_t {
  DiscreteGpu,
  IntegratedGpu,
  Cpu,
  EmulatedGpu,  ///< a GPU backend that runs on the processor
};

struct DeviceInfo {
  std::string name;          ///< "CPU", "SYCL0", "CUDA1"
  std::string description;   ///< the maker's name for it
  std::string architecture;  ///< "sm_90", "avx2"
  std::string driver;        ///< its version, if it has one
  DeviceKind kind = DeviceKind::Cpu;
  uint64_t memory = 0;
  uint64_t max_allocation = 0;
  /// The host may write device memory in place, so weights need no staging.
  bool shares_host_memory = false;
  /// An integrated GPU with memory that the firmware reserved, which does not count against the host's.
  bool has_carve_out = false;
  /// Ops can read weights straight from its pinned memory.
  bool reads_pinned_memory = false;
  /// Bytes per second by the data sheet, or 0 if the device does not say.
  double peak_bandwidth = 0;
  /// Identifies a card across backends and drivers. Empty if the device does not say.
  std::string pci_address;
};

/// Whether a GPU's allocations leave less of the host's memory for others.
inline bool draws_on_host(const DeviceInfo& info) {
  return (info.kind == DeviceKind::IntegratedGpu && !info.has_carve_out) ||
         info.kind == DeviceKind::EmulatedGpu;
}

/// A hardware-specific replacement for one of a backend's portable kernels.
struct KernelVariant {
  enum class Role : uint8_t {
    DecodeMatvec,
    PromptMatmul,
    PromptAttention,
    DecodeAttention,
    DeltaRule,
    HyperConnections,
  };

  std::string name;
  Role role = Role::DecodeMatvec;
  /// False for a variant that is used only if it is named, or wins in `trivet tune`.
  bool preferred = true;
};

struct StreamOptions {
  /// For the CPU backend; 0 takes one per physical core that the process may use.
  int threads = 0;
  /// The names of the variants to use, where an empty list means portable kernels alone. Without a list, each
  /// role takes its first preferred variant.
  std::optional<std::vector<std::string>> variants;
  /// One of the device's `launch_shapes`. Without it, the first.
  std::optional<LaunchShape> shape;
  /// Whether recordings are to be the driver's graphs. Without it, TRIVET_GRAPHS or else the backend decides.
  std::optional<bool> graphs;
};

/// A device outlives its memory and its streams.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const Layout& layout() const = 0;
  /// The variants that this device can run, the likely fastest first.
  virtual std::vector<KernelVariant> kernel_variants() const { return {}; }
  /// The shapes that are worth timing on this device, the likely fastest first.
  virtual std::vector<LaunchShape> launch_shapes() const { return {}; }
  /// Empty if the driver does not say.
  virtual std::optional<uint64_t> free_memory() = 0;

  /// Null if there is no room; any other failure throws. Prefer Buffer, which owns its allocation.
  virtual std::byte* allocate(size_t bytes, MemoryKind kind) = 0;
  virtual void release(std::byte* data, size_t bytes, MemoryKind kind) noexcept = 0;

  virtual std::unique_ptr<Stream> create_stream(const StreamOptions& options) = 0;

  /// Enables copies from the device memory of `peer`, if the hardware allows them, and returns whether it
  /// does.
  virtual bool connect(Device& /*peer*/) { return false; }
  /// Null unless the vendor's library (NCCL or RCCL) is present and accepts these streams. The first stream
  /// is this device's.
  virtual std::unique_ptr<Collective> create_collective(std::span<Stream* const> /*streams*/) {
    return nullptr;
  }
};

}  // namespace trivet
