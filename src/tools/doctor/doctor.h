#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "device/registry.h"
#include "self_check/needs.h"
#include "tools/doctor/finding.h"
#include "tools/doctor/machine.h"

namespace trivet {

/// Takes each finding as soon as it is made, so that a crash in a driver leaves the report up to that point.
using Report = std::function<void(std::string_view section, const Finding&)>;

/// Runs `examine`, and reports what it throws as a failed check.
void report_failure_of(std::string_view section, const Report& report, const std::function<void()>& examine);

/// The sections "System", "Backends" and "Drivers".
void examine_machine(const Machine& machine, DeviceRegistry& registry, const Report& report);

/// The sections "Device", "Kernels", "Memory" and "Bandwidth". One that fails does not stop the next.
void examine_device(Device& device, const KernelNeeds& needs, uint64_t memory_to_test, const Report& report);

/// The sections "Bus", "Links" and "Repeatability", where they apply to these devices.
void examine_together(const Machine& machine, std::span<Device* const> devices, const KernelNeeds& needs,
                      bool peer_copies, const Report& report);

/// The section "Speed", for each of the devices but the CPU.
void report_speed(std::span<Device* const> devices, const KernelNeeds& needs, const Report& report);

}  // namespace trivet
