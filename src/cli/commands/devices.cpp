#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags/device_flags.h"

namespace trivet {
namespace {

std::string_view kind_name(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::DiscreteGpu:
      return "discrete GPU";
    case DeviceKind::IntegratedGpu:
      return "integrated GPU";
    case DeviceKind::EmulatedGpu:
      return "GPU backend on the processor";
    case DeviceKind::Cpu:
      break;
  }
  return "processor";
}

void print_json(std::span<Device* const> devices) {
  auto list = nlohmann::ordered_json::array();
  for (Device* device : devices) {
    const DeviceInfo& info = device->info();
    nlohmann::ordered_json& entry = list.emplace_back();
    entry["name"] = info.name;
    entry["description"] = info.description;
    entry["architecture"] = info.architecture;
    entry["kind"] = kind_name(info.kind);
    entry["memory"] = info.memory;
    entry["free_memory"] = nullptr;
    if (const std::optional<uint64_t> free = device->free_memory()) entry["free_memory"] = *free;
    entry["max_allocation"] = info.max_allocation;
    entry["peak_bandwidth"] = info.peak_bandwidth;
    entry["default"] = device == &best_device(devices);
  }
  fmt::print("{}\n", list.dump(2));
}

void print_text(std::span<Device* const> devices) {
  for (Device* device : devices) {
    const DeviceInfo& info = device->info();
    const std::optional<uint64_t> free = device->free_memory();
    fmt::print("{:<6} {} ({}, {}), {}{}{}\n", info.name, info.description, kind_name(info.kind),
               info.architecture, format_bytes(info.memory),
               free ? fmt::format(", {} free", format_bytes(*free)) : "",
               device == &best_device(devices) ? "  [default]" : "");
  }
}

void list_devices(DeviceRegistry& registry, bool as_json) {
  const std::vector<Device*> devices = registry.all();
  if (as_json) {
    print_json(devices);
  } else {
    print_text(devices);
  }
  std::fflush(stdout);
  for (const auto& [backend, reason] : registry.unavailable()) {
    log_info(fmt::format("No {} device: {}", backend, reason));
  }
}

}  // namespace

void add_devices_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("devices", "List the devices, and say why a backend has none");
  const CLI::Option* json = command->add_flag("--json")->description("Print JSON");
  const auto registry = std::make_shared<DeviceRegistry>();
  add_backend_flags(*command, *registry);
  command->footer("Example:\n  trivet devices --json");
  command->callback([registry, json] { list_devices(*registry, json->count() > 0); });
}

}  // namespace trivet
