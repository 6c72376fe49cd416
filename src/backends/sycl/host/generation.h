// The generations of Intel's GPUs.
#pragma once

#include <string_view>

#include "backends/sycl/host/facts.h"

namespace trivet::sycl_backend {

struct Generation {
  std::string_view name;
  /// The sub-group width of its matrix units (XMX), or 0 without any.
  int matrix_width = 0;
  int threads_per_unit = 8;
  /// The compute units of an Xe core, or before that of a subslice, and the local memory that they share.
  int units_per_core = 8;
  size_t core_local_bytes = 128 << 10;
  bool has_dp4a = true;
};

/// By the architecture query, else the IP version, else the PCI id. Names are no guide: a B580 may call
/// itself "Intel(R) Graphics [0xe20b]", and "Arc" spans four generations. Null if the device is none that we
/// know.
const Generation* find_generation(const DeviceFacts& device);

/// Bytes per second by Intel's data sheet, or 0 if the card is not listed or shares the processor's memory.
double peak_bandwidth(const DeviceFacts& device);

}  // namespace trivet::sycl_backend
