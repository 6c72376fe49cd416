#include "tools/doctor/doctor.h"

#include <algorithm>

#include "self_check/tuning/launch_search.h"
#include "tools/doctor/bus.h"
#include "tools/doctor/drivers.h"
#include "tools/doctor/facts.h"
#include "tools/doctor/kernels.h"
#include "tools/doctor/links.h"
#include "tools/doctor/memory.h"
#include "tools/doctor/repeatability.h"
#include "tools/doctor/speed.h"

namespace trivet {
namespace {

void report_section(std::string_view section, const Report& report,
                    const std::function<Findings()>& examine) {
  report_failure_of(section, report, [&] {
    for (const Finding& finding : examine()) report(section, finding);
  });
}

std::vector<DeviceInfo> infos_of(std::span<Device* const> devices) {
  std::vector<DeviceInfo> infos;
  for (const Device* device : devices) infos.push_back(device->info());
  return infos;
}

/// The commonest format if it is needed, so that reports can be compared.
TensorType format_to_report(const KernelNeeds& needs) {
  return std::ranges::count(needs.formats, TensorType::Q4_K) > 0 ? TensorType::Q4_K : typical_format(needs);
}

}  // namespace

void report_failure_of(std::string_view section, const Report& report, const std::function<void()>& examine) {
  try {
    examine();
  } catch (const std::exception& error) {
    report(section, {Finding::Status::Failed, "not checked", error.what()});
  }
}

void examine_machine(const Machine& machine, DeviceRegistry& registry, const Report& report) {
  report_section("System", report, [&] { return describe_system(machine); });
  report_section("Backends", report, [&] { return describe_backends(registry); });
  report_section("Drivers", report, [&] { return examine_drivers(machine, infos_of(registry.all())); });
}

void examine_device(Device& device, const KernelNeeds& needs, uint64_t memory_to_test, const Report& report) {
  report_section("Device", report, [&] { return describe_device(device); });
  report_failure_of("Kernels", report, [&] {
    examine_kernels(device, needs, [&](const Finding& finding) { report("Kernels", finding); });
  });
  report_section("Memory", report, [&] { return Findings{test_memory(device, memory_to_test)}; });
  report_section("Bandwidth", report, [&] { return measure_bandwidth(device); });
}

void examine_together(const Machine& machine, std::span<Device* const> devices, const KernelNeeds& needs,
                      bool peer_copies, const Report& report) {
  report_section("Bus", report, [&] { return examine_bus(machine, infos_of(devices)); });
  report_section("Links", report, [&] { return examine_links(devices, peer_copies); });
  report_section("Repeatability", report,
                 [&] { return test_repeatability(devices, format_to_report(needs)); });
}

void report_speed(std::span<Device* const> devices, const KernelNeeds& needs, const Report& report) {
  for (Device* device : devices) {
    if (device->info().kind == DeviceKind::Cpu) continue;
    report_section("Speed", report, [&] { return measure_speed(*device, format_to_report(needs)); });
  }
}

}  // namespace trivet
