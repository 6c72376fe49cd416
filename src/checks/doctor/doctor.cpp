#include "checks/doctor/doctor.h"

#include "checks/doctor/drivers.h"
#include "checks/doctor/facts.h"
#include "checks/doctor/kernels.h"
#include "checks/doctor/memory.h"

namespace trivet {
namespace {

void report_section(std::string_view section, const Report& report,
                    const std::function<Findings()>& examine) {
  report_failure_of(section, report, [&] {
    for (const Finding& finding : examine()) report(section, finding);
  });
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
  report_section("Drivers", report, [&] {
    std::vector<DeviceInfo> offered;
    for (const Device* device : registry.all()) offered.push_back(device->info());
    return examine_drivers(machine, offered);
  });
}

void examine_device(Device& device, const KernelNeeds& needs, uint64_t memory_to_test, const Report& report) {
  report_section("Device", report, [&] { return describe_device(device); });
  report_failure_of("Kernels", report, [&] {
    examine_kernels(device, needs, [&](const Finding& finding) { report("Kernels", finding); });
  });
  report_section("Memory", report, [&] { return Findings{test_memory(device, memory_to_test)}; });
  report_section("Bandwidth", report, [&] { return measure_bandwidth(device); });
}

}  // namespace trivet
