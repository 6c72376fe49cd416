#include "device/registry.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/ascii.h"
#include "base/comma_list.h"
#include "base/fail.h"
#include "base/os/own_folder.h"
#include "base/os/shared_library.h"
#include "device/backend.h"

namespace trivet {
namespace {

constexpr std::array<std::string_view, 4> kBackends{"CUDA", "ROCm", "SYCL", "CPU"};

/// AMD's devices are named as in llama.cpp, and their module after its language.
std::string module_name(std::string_view backend) {
  return fmt::format("libtrivet-{}.so", backend == "ROCm" ? "hip" : ascii_lower(backend));
}

/// Advice for a module whose GPU runtime may be missing. The dynamic loader's error names only a library
/// file.
std::string_view runtime_advice(std::string_view backend) {
  if (backend == "ROCm")
    return ". It needs ROCm's HIP runtime: install that, or put its folder in LD_LIBRARY_PATH";
  if (backend == "SYCL") {
    return ". It needs Intel's oneAPI runtime: source its setvars.sh, or put its folder in LD_LIBRARY_PATH";
  }
  return "";
}

const Backend* load_backend(const std::filesystem::path& module, std::string_view name) {
  try {
    return reinterpret_cast<decltype(&trivet_backend)>(load_symbol(module, "trivet_backend"))();
  } catch (const Error& error) {
    fail("{}{}", error.what(), runtime_advice(name));
  }
}

std::vector<std::unique_ptr<Device>> open_module(const std::filesystem::path& module, std::string_view name,
                                                 const BackendOptions& options) {
  if (!std::filesystem::exists(module)) {
    fail("not built ({} is missing); install its compiler and build again", module.string());
  }
  const Backend* backend = load_backend(module, name);
  if (backend->version != kBackendVersion) {
    fail("{} has interface version {}, but this program needs {}; build both again", module.string(),
         backend->version, kBackendVersion);
  }
  return backend->open_devices(options);
}

}  // namespace

DeviceRegistry::DeviceRegistry() : DeviceRegistry(backend_folder()) {}

DeviceRegistry::DeviceRegistry(std::filesystem::path module_folder)
    : module_folder_(std::move(module_folder)) {}

const DeviceRegistry::Loaded& DeviceRegistry::load(std::string_view backend) {
  const auto [entry, is_new] = loaded_.try_emplace(std::string(backend));
  Loaded& loaded = entry->second;
  if (!is_new) return loaded;
  try {
    loaded.devices = open_module(module_folder_ / module_name(backend), backend, options_);
  } catch (const std::exception& error) {
    loaded.failure = error.what();
  }
  return loaded;
}

std::vector<std::string_view> DeviceRegistry::built() const {
  std::vector<std::string_view> names;
  for (const std::string_view backend : kBackends) {
    if (std::filesystem::exists(module_folder_ / module_name(backend))) names.push_back(backend);
  }
  return names;
}

std::vector<Device*> DeviceRegistry::all() {
  std::vector<Device*> devices;
  for (const std::string_view backend : kBackends) {
    for (const auto& device : load(backend).devices) devices.push_back(device.get());
  }
  return devices;
}

std::vector<DeviceRegistry::Unavailable> DeviceRegistry::unavailable() {
  std::vector<Unavailable> result;
  for (const std::string_view backend : kBackends) {
    const Loaded& loaded = load(backend);
    if (loaded.devices.empty()) result.push_back({std::string(backend), loaded.failure});
  }
  return result;
}

Device& DeviceRegistry::find(std::string_view name) {
  const std::string wanted = ascii_lower(name) == "none" ? "cpu" : ascii_lower(name);
  for (const std::string_view backend : kBackends) {
    if (!wanted.starts_with(ascii_lower(backend))) continue;
    const Loaded& loaded = load(backend);
    if (loaded.devices.empty()) fail("device '{}' is not available. {}: {}", name, backend, loaded.failure);
    for (const auto& device : loaded.devices) {
      if (ascii_lower(device->info().name) == wanted) return *device;
    }
  }
  std::string names;
  for (const Device* device : all()) add_to_list(names, device->info().name);
  fail("there is no device '{}'; choose from: {}", name, names);
}

Device& DeviceRegistry::default_device() {
  const std::vector<Device*> devices = all();
  return devices.empty() ? find("CPU") : best_device(devices);
}

Device& best_device(std::span<Device* const> devices) {
  return **std::ranges::min_element(devices, [](const Device* a, const Device* b) {
    return std::tie(a->info().kind, b->info().memory) < std::tie(b->info().kind, a->info().memory);
  });
}

}  // namespace trivet
