#pragma once

#include <span>

#include "device/device.h"
#include "tools/doctor/finding.h"
#include "tools/doctor/machine.h"

namespace trivet {

/// Where the devices' cards are on the PCIe bus, whether an IOMMU translates for them, and how AMD's cards
/// manage their power. It changes nothing.
Findings examine_bus(const Machine& machine, std::span<const DeviceInfo> devices);

}  // namespace trivet
