#pragma once

#include <span>

#include "device/device.h"
#include "tools/doctor/finding.h"

namespace trivet {

/// Has the devices take turns at short bursts of matmuls, as in a layer split, with idle times of up to a
/// third of a second between. Some cards compute wrongly while their clocks rise again.
Findings test_repeatability(std::span<Device* const> devices, TensorType format);

}  // namespace trivet
