// Intel GPUs as the SYCL runtime describes them.
#pragma once

#include "backends/sycl/host/facts.h"

namespace trivet::sycl_backend {

inline constexpr uint64_t kGiB = uint64_t{1} << 30;

inline DeviceFacts gpu(DeviceKind kind, uint32_t pci_id, std::vector<size_t> widths) {
  return {.kind = kind,
          .level_zero = true,
          .pci_id = pci_id,
          .driver = "1.6.33276+16",
          .widths = std::move(widths),
          .has_shared_usm = true,
          .compute_units = 160,
          .largest_group = 1024,
          .memory = 12 * kGiB,
          .max_allocation = 11 * kGiB};
}

inline DeviceFacts a770() { return gpu(DeviceKind::DiscreteGpu, 0x56A0, {8, 16, 32}); }
inline DeviceFacts b580() { return gpu(DeviceKind::DiscreteGpu, 0xE20B, {16, 32}); }
inline DeviceFacts meteor_lake() { return gpu(DeviceKind::IntegratedGpu, 0x7D55, {8, 16, 32}); }
inline DeviceFacts processor() { return {.driver = "2026.20.1.0", .widths = {4, 8, 16, 32, 64}}; }

}  // namespace trivet::sycl_backend
