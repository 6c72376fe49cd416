#pragma once

#include <span>

#include "device/registry.h"
#include "tools/doctor/finding.h"
#include "tools/doctor/machine.h"

namespace trivet {

/// Each card of the machine, and the first thing that keeps it from being among the `offered` devices.
Findings examine_drivers(const Machine& machine, std::span<const DeviceInfo> offered);

/// A warning for each maker whose GPU is in the machine while its backend offers none.
std::vector<std::string> explain_unused_gpus(const Machine& machine, DeviceRegistry& registry);

}  // namespace trivet
