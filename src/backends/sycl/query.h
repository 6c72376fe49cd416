// Asks the SYCL runtime about a device.
#pragma once

#include <optional>

#include <sycl/sycl.hpp>

#include "backends/sycl/host/facts.h"

namespace trivet::sycl_backend {

namespace info = sycl::info::device;
namespace intel_info = sycl::ext::intel::info::device;

/// Drivers differ in what they answer, and some refuse a query whose aspect they claim.
template <class Query>
std::optional<typename Query::return_type> ask(const sycl::device& device) {
  try {
    return device.get_info<Query>();
  } catch (const sycl::exception&) {
    return std::nullopt;
  }
}

inline DeviceKind kind_of(const sycl::device& device) {
  if (!device.is_gpu()) return DeviceKind::EmulatedGpu;
    // SYCL 2020 deprecates this query, and oneAPI 2025 has no other.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  return device.get_info<info::host_unified_memory>() ? DeviceKind::IntegratedGpu : DeviceKind::DiscreteGpu;
#pragma clang diagnostic pop
}

inline DeviceFacts facts_of(const sycl::device& device) {
  namespace experimental = sycl::ext::oneapi::experimental;
  using enum sycl::aspect;
  const auto architecture = ask<experimental::info::device::architecture>(device);
  return {.kind = kind_of(device),
          .level_zero = device.get_backend() == sycl::backend::ext_oneapi_level_zero,
          .vendor = device.get_info<info::vendor_id>(),
          .architecture = architecture ? static_cast<uint64_t>(*architecture) : 0,
          .version = device.get_info<info::version>(),
          .pci_id = ask<intel_info::device_id>(device).value_or(0),
          .pci_address = ask<intel_info::pci_address>(device).value_or(""),
          .driver = device.get_info<info::driver_version>(),
          .widths = ask<info::sub_group_sizes>(device).value_or(std::vector<size_t>{}),
          .has_matrix_units = device.has(ext_intel_matrix),
          .has_halves = device.has(fp16),
          .has_usm = device.has(usm_device_allocations) && device.has(usm_host_allocations),
          .has_shared_usm = device.has(usm_shared_allocations),
          .compute_units = static_cast<int>(device.get_info<info::max_compute_units>()),
          .largest_group = static_cast<int>(device.get_info<info::max_work_group_size>()),
          .local_bytes = device.get_info<info::local_mem_size>(),
          .memory = device.get_info<info::global_mem_size>(),
          .max_allocation = device.get_info<info::max_mem_alloc_size>()};
}

}  // namespace trivet::sycl_backend
