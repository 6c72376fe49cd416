#pragma once

#include <span>

#include "checks/doctor/finding.h"
#include "checks/doctor/machine.h"
#include "device/device.h"

namespace trivet {

/// Each card of the machine, and the first thing that keeps it from being among the `offered` devices.
Findings examine_drivers(const Machine& machine, std::span<const DeviceInfo> offered);

}  // namespace trivet
