#pragma once

#include "device/device.h"
#include "tools/doctor/finding.h"

namespace trivet {

/// Fills up to `bytes` of the device's free memory with a pattern and then with its complement, and reads
/// each back. The pattern depends on the address, so two addresses that share a cell show, as does a stuck
/// bit.
Finding test_memory(Device& device, uint64_t bytes);

/// Times copies within the device, and to and from its pinned memory.
Findings measure_bandwidth(Device& device);

}  // namespace trivet
