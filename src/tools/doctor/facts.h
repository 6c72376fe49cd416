#pragma once

#include "device/registry.h"
#include "tools/doctor/finding.h"
#include "tools/doctor/machine.h"

namespace trivet {

/// The operating system, the processor, its memory, and the variables that steer a GPU runtime.
Findings describe_system(const Machine& machine);
/// The devices, and why a backend has none.
Findings describe_backends(DeviceRegistry& registry);
/// The device's properties, and its cached self-check and tuning results.
Findings describe_device(Device& device);

/// Hides the program's folder and home folders, which tend to hold a user's name.
std::string without_private_paths(std::string text);

}  // namespace trivet
