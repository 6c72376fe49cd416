// Which of the runtime's devices are listed.
#pragma once

#include <span>

#include "backends/sycl/host/facts.h"

namespace trivet::sycl_backend {

/// Why the kernels cannot run on a device, or empty if they can.
std::string obstacle(const DeviceFacts& device);

/// The indices of the usable devices: cards, then integrated GPUs, then the processor. A GPU that Level Zero
/// offers is not listed again under OpenCL.
std::vector<size_t> select_devices(std::span<const DeviceFacts> devices);

/// In the form "0000:03:00.0", whatever padding the driver uses; or empty.
std::string pci_address(const DeviceFacts& device);

}  // namespace trivet::sycl_backend
