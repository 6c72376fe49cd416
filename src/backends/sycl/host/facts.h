#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "device/device.h"

namespace trivet::sycl_backend {

inline constexpr uint32_t kIntelVendor = 0x8086;
inline constexpr uint32_t kNvidiaVendor = 0x10DE;

/// What the SYCL runtime says of a device. The files in this folder decide from it alone, without SYCL.
/// A number that the runtime does not give is 0, and such a string is empty.
struct DeviceFacts {
  DeviceKind kind = DeviceKind::EmulatedGpu;
  bool level_zero = false;  ///< else OpenCL
  uint32_t vendor = kIntelVendor;
  /// A value of sycl::ext::oneapi::experimental::architecture.
  uint64_t architecture = 0;
  /// Under Level Zero, the IP version: "12.55.8".
  std::string version;
  uint32_t pci_id = 0;
  std::string pci_address;
  std::string driver;

  std::vector<size_t> widths;  ///< of sub-groups
  bool has_matrix_units = false;
  bool has_halves = true;
  bool has_usm = true;  ///< device and host allocations
  bool has_shared_usm = false;
  int compute_units = 1;
  int largest_group = 256;        ///< in threads
  size_t local_bytes = 64 << 10;  ///< the most that a work-group can have
  uint64_t memory = 0;
  uint64_t max_allocation = 0;

  bool is_gpu() const { return kind != DeviceKind::EmulatedGpu; }
  bool is_intel_gpu() const { return is_gpu() && vendor == kIntelVendor; }
  bool is_nvidia_gpu() const { return is_gpu() && vendor == kNvidiaVendor; }
};

}  // namespace trivet::sycl_backend
